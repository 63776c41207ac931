target_sources(tenon_objects PRIVATE
  block.cpp
  compounds.cpp
  lowering.cpp
  lstm_parts.cpp
  term.cpp)
