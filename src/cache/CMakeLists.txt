target_sources(tenon_objects PRIVATE
  bundle.cpp
  disk_cache.cpp
  weight_cache.cpp)
