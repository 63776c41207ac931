target_sources(tenon_objects PRIVATE
  disk_cache.cpp
  file_digests.cpp
  weight_cache.cpp)
