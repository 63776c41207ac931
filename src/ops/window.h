// The geometry of a sliding window, for convolution and pooling.
#pragma once

#include <array>
#include <span>

#include "tenon/ops/convolution.h"
#include "tenon/ops/pooling.h"

namespace tenon {

/// The half-open range of a window's taps along one axis.
struct TapRange {
  int64_t begin = 0;
  int64_t end = 0;

  int64_t Count() const { return end - begin; }
};

/// One spatial axis. The default is an axis of size 1 that changes nothing.
struct WindowAxis {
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

struct WindowGeometry {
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
WindowGeometry ResolveWindow(const ops::Window& window, const Shape& data,
                             std::span<const int64_t> kernel, bool ceil_mode = false);
WindowGeometry ResolveWindow(const ops::Convolution& convolution, const Shape& data,
                             const Shape& weights);
WindowGeometry ResolveWindow(const ops::Pooling& pooling, const Shape& data);
/// Here `Source(position, tap)` is where a position of the data writes in the output.
WindowGeometry ResolveWindow(const ops::TransposedConvolution& convolution, const Shape& data,
                             const Shape& weights);

}  // namespace tenon
