target_sources(tenon_unit_tests PRIVATE base_test.cpp core_speeds_test.cpp huge_pages_test.cpp)
target_sources(tenon_api_tests PRIVATE thread_pool_test.cpp)
