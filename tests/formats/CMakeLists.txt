target_sources(tenon_api_tests PRIVATE
  load_test.cpp
  sample_models.cpp)
tenon_use_headers(tenon_api_tests PRIVATE protozero flatbuffers)
