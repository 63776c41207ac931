target_sources(tenon_objects PRIVATE
  activations.cpp
  channel_folding.cpp
  clamps.cpp
  identities.cpp
  layout.cpp
  match.cpp
  optimize.cpp
  padding.cpp
  permutation.cpp
  quantization.cpp
  quantized_products.cpp
  reordering.cpp
  reshapes.cpp
  softmax.cpp
  transposes.cpp)
