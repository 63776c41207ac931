// Which elements each result of a layer is made from. Back ends share these rules with `reference`,
// so that none works out padding or rounding in a way of its own.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "tenon/export.h"
#include "tenon/operator.h"
#include "tenon/ops/convolution.h"
#include "tenon/ops/matmul.h"
#include "tenon/ops/movement.h"
#include "tenon/ops/pooling.h"
#include "tenon/ops/resize.h"

namespace tenon {

/// The half-open range of a window's taps along one axis.
struct TapRange {
  int64_t begin = 0;
  int64_t end = 0;

  int64_t Count() const { return end - begin; }
};

/// One spatial axis. The default is an axis of size 1 that changes nothing.
struct TENON_API WindowAxis {
  int64_t input = 1;
  int64_t output = 1;
  int64_t kernel = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t pad_before = 0;
  /// Does not include the overhang of a pooling's `ceil_mode`.
  int64_t pad_after = 0;

  /// The input position that a tap of an output position reads. It may lie in the padding.
  int64_t Source(int64_t position, int64_t tap) const {
    return position * stride - pad_before + tap * dilation;
  }
  /// The taps that read the data.
  TapRange TapsInData(int64_t position) const;
  /// The taps that read the data or the padding.
  TapRange TapsInPadding(int64_t position) const;
};

struct TENON_API WindowGeometry {
  static constexpr int kMaxRank = 3;

  /// The number of spatial axes.
  int rank = 0;
  /// Outermost first. Entries past `rank` keep their defaults, so all three can be looped over.
  std::array<WindowAxis, kMaxRank> axes{};

  /// [batch, outputs..., channels].
  Shape OutputShape(int64_t batch, int64_t channels) const;
};

/// Validates a window over data [N, spatial..., C]. Where the input or the kernel is unknown, so is
/// the output, and padding that depends on them is left at zero.
TENON_API WindowGeometry ResolveWindow(const ops::Window& window, const Shape& data,
                                       std::span<const int64_t> kernel, bool ceil_mode = false);
TENON_API WindowGeometry ResolveWindow(const ops::Convolution& convolution, const Shape& data,
                                       const Shape& weights);
TENON_API WindowGeometry ResolveWindow(const ops::Pooling& pooling, const Shape& data);
/// Here `Source(position, tap)` is where a position of the data writes in the output.
TENON_API WindowGeometry ResolveWindow(const ops::TransposedConvolution& convolution,
                                       const Shape& data, const Shape& weights);

/// A `MatMul` as a batch of [rows, depth] by [depth, columns] products. Any size may be unknown.
struct MatMulGeometry {
  /// Each operand's leading axes, and what they broadcast to.
  Shape a_batch;
  Shape b_batch;
  Shape batch;
  int64_t rows = 1;
  int64_t depth = 1;
  int64_t columns = 1;
};

/// Both shapes must have a rank. A vector is the same whether or not it is transposed.
TENON_API MatMulGeometry ResolveMatMul(const ops::MatMul& matmul, const Shape& a, const Shape& b);

/// The axis of `b` that becomes the result's last, or -1 if `b` is a vector.
TENON_API int ColumnAxis(const ops::MatMul& matmul, const Shape& b);

/// On every axis, position k of the result is position `start + k * step` of the data.
struct SliceRange {
  Strides starts{};
  Strides steps{};
  Shape shape;
};

/// For a `Slice` layer. It reads the data's shape and the other inputs' values.
TENON_API SliceRange ResolveSlice(const Operands& inputs);

/// The elements added on every axis, and the result's shape. Negative amounts crop, which happens
/// before the padding is mirrored or repeated.
struct PadAmounts {
  Strides before{};
  Strides after{};
  Shape shape;
};

/// For a `Pad` layer. It reads the data's shape and the values of the amounts and the axes.
TENON_API PadAmounts ResolvePad(const Operands& inputs);
/// Along an axis of `size`, the position that one of the result's copies, or -1 for the constant.
TENON_API int64_t PadSource(ops::PadMode mode, int64_t position, int64_t size, int64_t before,
                            int64_t after);

/// A resize is separable: along each axis, every output position is a weighted sum of a few input
/// positions, its taps.
struct ResizeAxis {
  int64_t input = 1;
  int64_t output = 1;
  /// The scale as a fraction. Dividing last keeps a position that is a tie exactly on it.
  double scale_numerator = 1;
  double scale_denominator = 1;
  double region_start = 0;
  double region_end = 1;

  bool IsUnchanged() const {
    return input == output && scale_numerator == scale_denominator && region_start == 0 &&
           region_end == 1;
  }
};

struct ResizeGeometry {
  Shape shape;
  std::array<ResizeAxis, Shape::kMaxRank> axes{};
};

/// Validates a `Resize` layer and finds all that can be proved of it. It reads the data's shape and
/// the values of the other inputs.
TENON_API ResizeGeometry ResolveResize(const ops::Resize& resize, const Operands& inputs);

struct ResizeTaps {
  /// Taps for each output position: 1 for the nearest neighbour and on an unchanged axis, and
  /// otherwise 2 for linear and 4 for cubic interpolation, or more with antialiasing.
  int64_t count = 1;
  /// Both are [output, count]. Every index is inside the input.
  std::vector<int64_t> indices;
  std::vector<double> weights;
  /// For each output position, whether it takes the extrapolation value instead.
  std::vector<bool> outside;
};

/// The axis's sizes must be known.
TENON_API ResizeTaps ComputeResizeTaps(const ops::Resize& resize, const ResizeAxis& axis);

}  // namespace tenon
