// Where a tensor's elements lie, and the arrangements that routines accept.
#pragma once

#include <numeric>
#include <optional>

#include "ops/volume.h"
#include "tenon/tensor.h"

namespace tenon::cpu {

struct Layout {
  TensorInfo info{};
  Strides strides{};

  static Layout Dense(const TensorInfo& info) { return {info, DenseStrides(info.shape)}; }

  int64_t ElementSize() const { return static_cast<int64_t>(SizeOf(info.type)); }
  /// The length of the last axis, and 1 for a scalar.
  int64_t Channels() const { return info.shape.Rank() > 0 ? info.shape[info.shape.Rank() - 1] : 1; }
  /// Whether the channels of a pixel are consecutive.
  bool HasDenseChannels() const;
  /// Whether the innermost axis that has several elements has no gaps.
  bool HasDenseRuns() const;
  /// The stride from each pixel to the next, if it is the same throughout and channels are dense.
  std::optional<int64_t> PixelStride() const;
  /// Strides over `target`, to which the shape broadcasts: zero where it stretches.
  Strides BroadcastTo(const Shape& target) const;
  ImageStrides AsImage() const { return {info.shape.Rank(), strides}; }
};

/// The position of an index, in row-major order, on the first `axes` of `shape`.
inline Strides PositionOf(int64_t index, const Shape& shape, int axes) {
  Strides position{};
  for (int axis = axes - 1; axis >= 0 && index > 0; index /= shape[axis--]) {
    position[axis] = index % shape[axis];
  }
  return position;
}

inline int64_t OffsetAt(const Strides& position, const Strides& strides, int axes) {
  return std::inner_product(position.begin(), position.begin() + axes, strides.begin(), int64_t{0});
}

}  // namespace tenon::cpu
