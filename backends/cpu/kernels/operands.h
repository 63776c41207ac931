// How kernels of every family are told of their operands, encodings and epilogues.
#pragma once

#include <cstdint>

#include "tenon/ops/elementwise.h"

namespace tenon::cpu {

/// Reads int8 and uint8 alike: (byte ^ flip) - offset is the stored value less the zero point. For
/// 16 bits, `flip` applies to the high byte.
struct ByteFormat {
  uint8_t flip;
  int32_t offset;
};

/// Stores `x` as clamp(rint(x) + zero_point, lowest, highest).
struct Narrowing {
  int32_t zero_point;
  int32_t lowest;
  int32_t highest;
};

/// A function of each float.
struct Activation {
  enum class Kind { None, Clamp, Unary, Slopes };

  Kind kind;
  ops::Clamp clamp;
  ops::Unary unary;
};

/// What float sums pass through: `first`, the residual if there is one, then `last`.
struct FloatEpilogue {
  Activation first;
  Activation last;
};
inline constexpr FloatEpilogue kPlainEpilogue{};

/// An operation on two quantized operands, each less its zero point. A sum is a * a_scale +
/// b * b_scale, and a product (a * b) * a_scale.
struct ByteArithmetic {
  bool multiply;
  ByteFormat a;
  ByteFormat b;
  float a_scale;
  float b_scale;
  Narrowing result;
};

/// Integer sums are scaled and narrowed, and then are operand `a` of `add` if there is a residual.
struct IntegerEpilogue {
  ByteFormat input;
  Narrowing sums;
  ByteArithmetic add;
  /// Bytes in an element, for the wide kernels. A result of four is float32, unless it keeps the
  /// low bits of the sums.
  int input_size;
  int bias_size;
  int result_size;
  bool keeps_sums;
};

/// The 8-bit GEMM has results of four bytes too. Its sums are multiplied by their row's scale and
/// then by their channel's factor, and pass through this bias and a `FloatEpilogue` without slopes.
struct SumScaling {
  /// One for each row if there are zero points. Otherwise one for all, or null.
  const float* scales = nullptr;
  /// Null, or each row's own. The weights' sum for each channel then corrects for the difference
  /// from the input's, which is uint8.
  const uint8_t* zero_points = nullptr;
  const int32_t* column_sums = nullptr;
  /// For each channel, or null.
  const float* bias = nullptr;
};

/// Where sums go: rows of channels. Every pointer is to channel 0.
struct Destination {
  void* output;
  int64_t output_stride;
  /// Null for none. It may be the output itself.
  const void* residual = nullptr;
  int64_t residual_stride = 0;
  /// Float or integer for each channel, or null.
  const void* bias = nullptr;
  /// For each channel: the slope of `Activation::Kind::Slopes`, or the scale of an integer sum.
  const float* factors = nullptr;
  /// Only the one that suits the kernel is read.
  const FloatEpilogue* floats = &kPlainEpilogue;
  const IntegerEpilogue* integers = nullptr;
  SumScaling scaling{};
};

/// Weights as the model has them: `depth` of them for each of `columns` output channels.
struct WeightMatrix {
  const void* data;
  int64_t columns;
  int64_t depth;
  int64_t column_stride;
  int64_t depth_stride;
  /// For each column of integer weights.
  const ByteFormat* formats = nullptr;
  /// For integer weights under float data, [columns][blocks][2]: a further zero point and the scale
  /// of each `block_depth` weights.
  const float* block_parameters = nullptr;
  int64_t block_depth = 0;
  /// Where these lie in a larger matrix, for a kernel that packs parts. The first column is a
  /// multiple of its `part_columns`, and the first depth of 4.
  int64_t first_column = 0;
  int64_t first_depth = 0;
  int64_t whole_depth = depth;
};

/// A window that slides along one axis of an image.
struct SlidingAxis {
  int64_t input;
  int64_t output;
  int64_t kernel;
  int64_t stride;
  int64_t dilation;
  /// Padding before the first element.
  int64_t padding;
};

/// One operand of an elementwise kernel.
struct RowOperand {
  const void* data;
  int64_t row_stride;
  /// One element stands for a whole row. Only kernels with several operands allow it.
  bool repeats;
};

/// The output may be an operand, element for element.
struct Rows {
  int64_t rows;
  int64_t columns;
  RowOperand a;
  RowOperand b;
  void* output;
  int64_t output_stride;
  /// Only a selection has a third.
  RowOperand c{};
};

}  // namespace tenon::cpu
