target_sources(tenon_objects PRIVATE
  block.cpp
  compounds.cpp
  lowering.cpp
  lstm_parts.cpp
  operands.cpp
  term.cpp)
