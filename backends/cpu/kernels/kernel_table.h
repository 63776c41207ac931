// All that differs between instruction sets. A table owns its tile sizes and the formats of its
// packed weights and scratch; the rest of the back end only asks how large they are.
//
// Kernels run on the calling thread and touch nothing outside the elements that their arguments
// describe. Strides count elements. Packed weights and scratch are aligned to 64 bytes.
#pragma once

#include <cstddef>
#include <cstdint>

#include "cpu/kernels/products/recurrent_table.h"
#include "tenon/ops/elementwise.h"
#include "tenon/ops/logic.h"
#include "tenon/ops/reduction.h"

namespace tenon {
struct WindowReduction;
}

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
  /// The 8-bit GEMM has results of four bytes too. It adds these, if any, to its scaled sums, and
  /// then applies the `FloatEpilogue`, which has no slopes.
  const float* float_bias;
};

/// Among floats, which have four bytes, and integers of one or two. Floats are divided by the
/// scale, with NaN as zero, and centered integers are multiplied by it.
struct Conversion {
  int input_size;
  ByteFormat input;
  float scale;
  int output_size;
  Narrowing result;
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

/// Some rows of activations times some columns of weights. A row is `segments` runs of
/// `segment_depth` elements, each read where it lies, as a convolution's taps are.
struct GemmBlock {
  /// [segments][rows].
  const void* const* pointers;
  int64_t rows;
  int64_t segments = 1;
  int64_t segment_depth;
  /// The whole packed matrix. `first_column` is a multiple of the panel's width.
  const std::byte* weights = nullptr;
  int64_t first_column = 0;
  int64_t end_column = 0;
  Destination destination{};
  std::byte* scratch;
  /// A hint: the weights are in the cache, and the results and the next block's rows are not.
  bool streams_rows = false;
  /// The whole product has this one row, so its sums may take an order of their own.
  bool is_vector = false;
};

/// The order in which a sum is taken depends on neither the block's rows nor its columns.
struct GemmKernel {
  int tile_rows;
  int panel_columns;
  size_t (*packed_bytes)(int64_t columns, int64_t depth);
  /// With `finish`, it fills every byte that the kernel reads. `packed` is the whole matrix's.
  void (*pack)(const WeightMatrix& weights, std::byte* packed);
  size_t (*scratch_bytes)(int64_t rows, int64_t depth);
  void (*run)(const GemmBlock& block);
  /// Zero if `pack` needs the whole matrix at once.
  int part_columns = 0;
  /// Follows the last part, unless it is null. `weights` is the whole matrix, without its data.
  void (*finish)(const WeightMatrix& weights, std::byte* packed) = nullptr;
  /// What each block of `block_parameters` adds to the packed bytes. Null if it takes none.
  size_t (*block_bytes)(int64_t columns) = nullptr;
};

/// Winograd's convolution F(m, 3) makes a tile of m x m results from (m + 2)^2 products for each
/// pair of channels, in place of 9 m^2. Each of those *points* is a matrix product of its own. This
/// is one tile's, or one output channel's: some channels for each point, with room for whole
/// panels.
struct WinogradPoints {
  void* data;
  int64_t point_stride;
  int64_t channels;
};

/// The pixels under a tile, row by row, and how many of its results lie in the image.
struct WinogradPixels {
  const void* const* pixels;
  int64_t rows;
  int64_t columns;
  /// How much each channel counts in the search for outliers, up to 1. Null if all count alike.
  const float* gains;
};

/// The results of a tile that lie in the image. Steps count the destination's rows.
struct WinogradResults {
  const Destination* destination;
  int64_t first_channel;
  int64_t first_pixel;
  int64_t rows;
  int64_t row_step;
  int64_t columns;
  int64_t column_step;
};

struct WinogradKernel {
  /// The largest m + 2.
  static constexpr int kMostSpan = 6;

  /// m.
  int side;
  /// Bytes in a point of pixels or weights. A sum has four.
  int point_size;
  /// Multiplies evenly spaced rows of points by this many columns at most, into dense rows of sums.
  const GemmKernel* gemm;
  int strip_columns;
  /// From one output channel's dense [3][3][channels] weights. Floats ignore the formats. Both
  /// return false for numbers that the method would spread where the direct sum does not. Floats
  /// add the magnitudes of each channel's taps to `norms`.
  bool (*from_weights)(const void* weights, const ByteFormat* format, const WinogradPoints& points,
                       float* norms);
  bool (*from_pixels)(const WinogradPixels& tile, const ByteFormat* format,
                      const WinogradPoints& points);
  /// Adds the bias and applies the epilogue. It may change the sums.
  void (*to_results)(const WinogradPoints& sums, const WinogradResults& results);
  /// Undoes `from_weights` for one packed panel, `point_bytes` apart for each point, and gives the
  /// panel of a direct sum over nine segments. Null where every tile suits the method.
  void (*to_taps)(const std::byte* points, size_t point_bytes, int64_t depth,
                  std::byte* taps) = nullptr;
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

struct DepthwiseShape {
  SlidingAxis y;
  SlidingAxis x;
  int64_t channels;
};

/// Some output rows and channels of one image. `first_channel` is a multiple of `channel_block`.
struct DepthwiseBlock {
  const DepthwiseShape* shape;
  /// Row `r` lies in place `r % ring_rows`.
  const void* image;
  int64_t ring_rows;
  int64_t row_stride;
  int64_t pixel_stride;
  const std::byte* weights;
  int64_t first_row;
  int64_t end_row;
  int64_t first_channel;
  int64_t end_channel;
  /// From the first pixel of `first_row`. There is no residual.
  Destination destination;
  std::byte* scratch;
};

/// The packing depends on the channels and the kernel's size alone.
struct DepthwiseKernel {
  int channel_block;
  size_t (*packed_bytes)(const DepthwiseShape& shape);
  void (*pack)(const DepthwiseShape& shape, const WeightMatrix& weights, std::byte* packed);
  size_t (*scratch_bytes)(const DepthwiseShape& shape);
  void (*run)(const DepthwiseBlock& block);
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

using RowKernel = void (*)(const Rows& rows);

/// A search down each of `columns` adjacent columns, which must be shorter than 2^31. With a stride
/// of 1 there is one column.
struct ExtremeSearch {
  const float* input;
  int64_t length;
  int64_t stride;
  int64_t columns;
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
  const float* input;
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
};

// A `KernelTable` is made of parts, each of which is compiled on its own.

struct FloatProductTable {
  GemmKernel float_gemm;
  /// For a matrix of at most `panel_columns`, whose segments are at least twice that deep.
  GemmKernel skinny_float_gemm;
  /// For all the groups of a convolution at once, if each is 2, 4 or `panel_columns` wide, in and
  /// out, and they fill whole panels. A column reads a segment from its group's first channel.
  GemmKernel small_groups_gemm;
  /// Column k reads element k of each segment, and has one weight for it.
  GemmKernel float_channelwise;
  WinogradKernel float_winograd[2];
  RecurrentKernels recurrent;
  /// It packs float32 weights as float16.
  GemmKernel half_weight_gemm;
  /// Float data, with weights that stay integers of 8 or 4 bits in memory.
  GemmKernel byte_weight_gemm;
  GemmKernel nibble_weight_gemm;
  /// `rows.a` times float weights that are read where they lie, for rows too few to repay packing.
  /// One of the matrix's strides is 1. A row's sums do not depend on the other rows.
  void (*multiply_unpacked)(const WeightMatrix& weights, const Rows& rows);
  /// Multiplies in registers, as fast as the GEMM ever could, and returns how often.
  int64_t (*spin_floats)(int64_t turns);
};

/// The part in which instruction sets of one vector width differ.
struct IntegerProductTable {
  GemmKernel integer_gemm;
  DepthwiseKernel integer_depthwise;
  GemmKernel integer_channelwise;
  /// Without a `gemm` where the direct sum is as quick.
  WinogradKernel integer_winograd;
  /// The wide kernels: data of 8 or 16 bits, sums of 64, and weights of 8 bits or of 16.
  GemmKernel wide_gemm;
  GemmKernel short_weight_gemm;
  DepthwiseKernel wide_depthwise;
  DepthwiseKernel short_weight_depthwise;
  int64_t (*spin_bytes)(int64_t turns);
};

struct RowTable {
  /// For `Slopes`, `rows.b` is one row of slopes.
  void (*activate)(const Activation& activation, const Rows& rows);
  /// The results are clamped.
  void (*combine_floats)(ops::BinaryFunction function, const ops::Clamp& clamp, const Rows& rows);
  void (*combine_bytes)(const ByteArithmetic& arithmetic, const Rows& rows);
  /// Narrows x / scale, with NaN as zero.
  void (*quantize)(float scale, const Narrowing& narrowing, const Rows& rows);
  void (*dequantize)(const ByteFormat& format, float scale, const Rows& rows);
  void (*requantize)(const ByteFormat& format, float scale, const Narrowing& narrowing,
                     const Rows& rows);
  void (*convert)(const Conversion& conversion, const Rows& rows);

  /// These three give null for what has no kernel. Float32 and the 16-bit floats cast both ways.
  RowKernel (*find_cast)(DataType from, DataType to);
  RowKernel (*find_comparison)(ops::Relation relation, DataType type);
  RowKernel (*find_integer_function)(ops::BinaryFunction function, DataType type);
  RowKernel (*find_selection)(int64_t element_size);

  /// A mean is the sum over `divisor`.
  void (*reduce_floats)(const WindowReduction& reduction, float divisor);
  /// Narrows the sum or the extreme, times `scale`. There is no product.
  void (*reduce_bytes)(const WindowReduction& reduction, const ByteFormat& format, float scale,
                       const Narrowing& narrowing);
  /// The position of the first or last of `count` bytes that is the largest once xored with
  /// `order`.
  int64_t (*find_largest_byte)(const uint8_t* bytes, int64_t count, uint8_t order, bool last);
  void (*find_extreme_floats)(const ExtremeSearch& search);
  void (*softmax)(const SoftmaxSlice& slice);
  void (*weigh_scores)(const ScoreRows& rows);
  void (*normalize)(const Normalization& normalization, const Rows& rows);
  void (*rotate)(const Rotation& rotation, const Rows& rows);
  /// Takes the taps in order and never fuses, as the quantized formula requires.
  void (*blend)(const Blend& blend);
  /// Writes the transpose of `rows.a`, whose elements have four bytes.
  void (*transpose_words)(const Rows& rows);
};

struct KernelTable : FloatProductTable, IntegerProductTable, RowTable {
  DepthwiseKernel float_depthwise;
};

// Each may be called only on a processor that has what instruction_set.cpp asks for.
namespace portable {
const KernelTable& Kernels();
}
namespace avx2 {
const KernelTable& Kernels();
}
namespace avx_vnni {
const KernelTable& Kernels();
}
namespace avx512 {
const KernelTable& Kernels();
}
namespace avx512_vnni {
const KernelTable& Kernels();
}
namespace neon {
const KernelTable& Kernels();
}
namespace neon_dot {
const KernelTable& Kernels();
}
namespace neon_i8mm {
const KernelTable& Kernels();
}

}  // namespace tenon::cpu
