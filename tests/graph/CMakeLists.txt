target_sources(tenon_api_tests PRIVATE network_test.cpp)
