// Conversions of tensors, done by the library's own operators.
#pragma once

#include <cstdint>
#include <vector>

#include "tenon/tensor.h"

namespace tenon::cli {

/// The floats of 8 bits or fewer, and the integers of fewer than 8.
inline bool IsNarrow(DataType type) {
  return type > DataType::Bool;
}

/// Converts the stored values, as `ops::Cast` does.
Tensor Cast(const TensorView& tensor, DataType type);
/// Axis `k` of the result is axis `permutation[k]` of `tensor`.
Tensor Transpose(const TensorView& tensor, const std::vector<int>& permutation);
/// Resizes [height, width, channels] with a triangle filter that widens as the image shrinks.
Tensor ResizeImage(const TensorView& image, int64_t height, int64_t width);
/// The numbers that the tensor stands for: dequantized, if it is quantized.
std::vector<double> RealValues(const TensorView& tensor);

}  // namespace tenon::cli
