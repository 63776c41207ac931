target_sources(tenon_unit_tests PRIVATE dimension_test.cpp random_shapes_test.cpp)
target_sources(tenon_api_tests PRIVATE network_test.cpp symbols_test.cpp)
