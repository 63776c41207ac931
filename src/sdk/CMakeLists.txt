target_sources(tenon_objects PRIVATE
  arena_layout.cpp
  backend.cpp
  host_memory.cpp
  memory_group.cpp
  tensor_handle.cpp
  tensor_handle_factory.cpp
  transfer.cpp
  workload.cpp)
