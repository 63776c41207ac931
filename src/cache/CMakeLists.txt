target_sources(tenon_objects PRIVATE
  disk_cache.cpp
  weight_cache.cpp)
