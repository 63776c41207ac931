// The kernels that work along rows: elementwise functions, reductions and their like.
#pragma once

#include <cstdint>

#include "cpu/kernels/operands.h"
#include "tenon/ops/logic.h"
#include "tenon/ops/reduction.h"

namespace tenon {
struct WindowReduction;
}

namespace tenon::cpu {

/// Among floats, which have four bytes, and integers of one or two. Floats are divided by the
/// scale, with NaN as zero, and centered integers are multiplied by it.
struct Conversion {
  int input_size;
  ByteFormat input;
  float scale;
  int output_size;
  Narrowing result;
};

/// Covers zero and a row's floats. If there is a NaN among them, one of the two is NaN.
struct FloatRange {
  float lowest;
  float highest;
};

/// Each row of floats is multiplied or divided by its factor, and narrowed to uint8 with NaN as
/// zero.
struct RowQuantization {
  const float* factors;
  const uint8_t* zero_points;
  bool divides;
};

/// A cheap function of a float, whose second operand, if it has one, is `operand`.
struct FloatStep {
  enum class Kind { Add, Subtract, Multiply, Divide, Square, LeakyRelu, Clamp };

  Kind kind;
  float slope = 0;
  ops::Clamp clamp{};
  RowOperand operand{};
};

using RowKernel = void (*)(const Rows& rows);

/// A search along each of `lines` lines, which must be shorter than 2^31. They are adjacent
/// columns, or with a stride of 1 consecutive rows.
struct ExtremeSearch {
  const float* input;
  int64_t length;
  int64_t stride;
  int64_t lines;
  bool smallest;
  bool last_of_ties;
  int64_t* positions;
};

/// A softmax over the middle axis of a dense [outer, length, inner] array.
struct SoftmaxSlice {
  const float* input;
  float* output;
  int64_t outer;
  int64_t length;
  int64_t inner;
  ops::Softmax softmax;
  /// Only this many of the inner positions are computed.
  int64_t columns = inner;
};

/// Turns rows of attention's scores, in place, into weights in proportion to exp(score), where a
/// score is first multiplied by `scale` and has the bias added. A row's sum is at most 1.
struct ScoreRows {
  float* scores;
  int64_t rows;
  int64_t columns;
  int64_t stride;
  float scale;
  /// Without data for none. It may not repeat.
  RowOperand bias;
  /// For each row, the reciprocal of its sum, or 0 if it has no scores.
  float* shares;
  /// Row r has scores in its first `diagonal` + r columns only. Its other weights are 0.
  int64_t diagonal = columns;
};

/// `ops::RotaryEmbedding` of each of `rows.a`'s rows, which are the heads of one token.
struct Rotation {
  const float* cosines;
  const float* sines;
  int64_t pairs;
  bool interleaved;
};

/// `ops::Normalize` of each of `rows.a`'s rows. Scales and biases may be null.
struct Normalization {
  bool centers;
  float epsilon;
  const float* scales;
  const float* biases;
};

/// Interpolation along one axis. Each position is a weighted sum of slices of [rows, columns].
struct Blend {
  /// With `whole_weights`, a kernel may read this many bytes past its input, and write as many past
  /// an output of int16.
  static constexpr int64_t kOverrun = 128;

  const void* input;
  int64_t positions;
  int64_t taps;
  /// Both are [positions][taps]. An index counts dense slices of the input.
  const int64_t* indices;
  const float* weights;
  int64_t rows;
  int64_t columns;
  void* output;
  int64_t position_stride;
  int64_t row_stride;
  /// Null for a float output. Otherwise the sums, times `scale`, are narrowed.
  const Narrowing* narrowing;
  float scale;
  /// Null for floats. Otherwise these are the weights of two taps, the input is int16, and an index
  /// counts its elements. The output is dense int16, unless the sums are narrowed, as 256ths.
  const uint16_t* whole_weights = nullptr;
};

/// Interpolation along a line whose pixels are too narrow for a vector. Each vector of results has,
/// for each tap, a first element of the input and its lanes' offsets from that.
struct ElementBlend {
  int64_t input_length;
  int64_t output_length;
  int64_t taps;
  /// The largest offset.
  int64_t reach;
  /// [vectors][taps].
  const int32_t* firsts;
  /// Both are [vectors][taps][lanes]. Without weights, the one tap's bits are copied.
  const int32_t* offsets;
  const float* weights;
};

/// A box, and the boxes that suppression has taken. A box is its low corner and its high one.
struct OverlapSearch {
  const float* box;
  /// Only boxes of its own group count.
  int32_t group;
  /// Five rows of `count`: the four coordinates, and the groups as int32.
  const float* taken;
  int64_t stride;
  int64_t count;
  /// Of the intersection over the union.
  float limit;
  bool drops_at_limit;
  /// Unless it is null, it gets every overlap if none passes the limit.
  float* overlaps;
};

struct RowTable {
  /// Floats in a vector.
  int64_t lanes;
  /// For `Slopes`, `rows.b` is one row of slopes.
  void (*activate)(const Activation& activation, const Rows& rows);
  /// The results are clamped.
  void (*combine_floats)(ops::BinaryFunction function, const ops::Clamp& clamp, const Rows& rows);
  /// To `rows.a`, one after another.
  void (*apply_steps)(const FloatStep* steps, int64_t count, const Rows& rows);
  void (*combine_bytes)(const ByteArithmetic& arithmetic, const Rows& rows);
  void (*combine_shorts)(const ByteArithmetic& arithmetic, const Rows& rows);
  /// Narrows x / scale, with NaN as zero.
  void (*quantize)(float scale, const Narrowing& narrowing, const Rows& rows);
  void (*dequantize)(const ByteFormat& format, float scale, const Rows& rows);
  void (*requantize)(const ByteFormat& format, float scale, const Narrowing& narrowing,
                     const Rows& rows);
  /// Replaces each byte with its entry among 256.
  void (*look_up)(const uint8_t* table, const Rows& rows);
  void (*convert)(const Conversion& conversion, const Rows& rows);
  /// Gives a `FloatRange` for each row.
  void (*find_ranges)(const Rows& rows);
  void (*quantize_rows)(const RowQuantization& quantization, const Rows& rows);

  /// These three give null for what has no kernel. Float32 and the 16-bit floats cast both ways.
  RowKernel (*find_cast)(DataType from, DataType to);
  RowKernel (*find_comparison)(ops::Relation relation, DataType type);
  RowKernel (*find_integer_function)(ops::BinaryFunction function, DataType type);
  RowKernel (*find_selection)(int64_t element_size);

  /// A mean is the sum over `divisor`.
  void (*reduce_floats)(const WindowReduction& reduction, float divisor);
  /// The sum of (x - center)^2 over `divisor`, for windows of one row. The centers of a window lie
  /// `center_step` after those of the one before.
  void (*sum_squared_differences)(const WindowReduction& reduction, const float* centers,
                                  int64_t center_step, float divisor);
  /// Narrows the sum, times `scale`. An extreme keeps its encoding, and there is no product.
  void (*reduce_bytes)(const WindowReduction& reduction, const ByteFormat& format, float scale,
                       const Narrowing& narrowing);
  /// For each row, the position of the first or last of its `count` bytes that is the largest once
  /// xored with `order`.
  void (*find_largest_bytes)(const uint8_t* bytes, int64_t rows, int64_t count, uint8_t order,
                             bool last, int64_t* positions);
  void (*find_extreme_floats)(const ExtremeSearch& search);
  /// One number for each row. It passes over NaN.
  void (*find_row_maxima)(const Rows& rows);
  /// Lists the positions of the scores that are not below `floor`, NaN too, and returns how many.
  int64_t (*find_not_below)(const float* scores, int64_t count, float floor, int32_t* positions);
  bool (*overlaps_any)(const OverlapSearch& search);
  void (*softmax)(const SoftmaxSlice& slice);
  void (*weigh_scores)(const ScoreRows& rows);
  void (*normalize)(const Normalization& normalization, const Rows& rows);
  void (*rotate)(const Rotation& rotation, const Rows& rows);
  /// Bytes less their zero point, as int16. It stores whole vectors.
  void (*center)(const ByteFormat& format, const Rows& rows);
  /// Takes the taps in order and never fuses, as the quantized formula requires.
  void (*blend)(const Blend& blend);
  void (*blend_elements)(const ElementBlend& blend, const float* input, float* output);
  /// Writes the transpose of `rows.a`, whose elements have four bytes.
  void (*transpose_words)(const Rows& rows);
};

}  // namespace tenon::cpu
