// Conversions of tensors, done by the library's own operators.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include "tenon/tensor.h"

namespace tenon::cli {

/// Converts the stored values, as `ops::Cast` does.
Tensor Cast(const TensorView& tensor, DataType type);
/// Axis `k` of the result is axis `permutation[k]` of `tensor`.
Tensor Transpose(const TensorView& tensor, const std::vector<int>& permutation);
/// Resizes [height, width, channels] with a triangle filter that widens as the image shrinks.
Tensor ResizeImage(const TensorView& image, int64_t height, int64_t width);
/// The numbers that the tensor stands for: dequantized, if it is quantized.
std::vector<double> RealValues(const TensorView& tensor);

/// Holds any value of any tensor. A double would round integers past 2^53.
using Exact = long double;
static_assert(std::numeric_limits<Exact>::digits >= 64);

/// A run of a tensor's elements, in row-major order.
struct Piece {
  int64_t first = 0;
  int64_t count = 0;
};

/// Divides a tensor into pieces whose converted values take little memory.
void ForEachPiece(const Shape& shape, const auto& visit) {
  constexpr int64_t kLongest = int64_t{1} << 16;
  const int64_t count = shape.ElementCount();
  for (int64_t first = 0; first < count; first += kLongest) {
    visit(Piece{first, std::min(kLongest, count - first)});
  }
}

/// As `RealValues`, for what is printed, ranked or compared.
std::vector<Exact> ExactValues(const TensorView& tensor, Piece piece);

void ForEachValue(const TensorView& tensor, const auto& visit) {
  ForEachPiece(tensor.GetShape(),
               [&](Piece piece) { std::ranges::for_each(ExactValues(tensor, piece), visit); });
}

/// Whether the tensor stands for integers, which are printed with all their digits.
inline bool IsWhole(const TensorInfo& info) {
  return !IsFloat(info.type) && !info.quantization;
}

/// One of the values of such a tensor. Unless it is whole, it has `digits` significant ones.
std::string FormatValue(Exact value, const TensorInfo& info, int digits);

}  // namespace tenon::cli
