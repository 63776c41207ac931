// On a device, a tensor is rows of quads: its last axis is padded to a multiple of four elements,
// and all the other axes count rows. What the padding holds is undefined.
#pragma once

#include <cstdint>
#include <optional>

#include "tenon/tensor.h"

namespace tenon::gpu {

/// Of floats or of integers, as kernels compute them.
inline constexpr size_t kQuadBytes = 16;

constexpr int64_t DivideRoundingUp(int64_t count, int64_t size) {
  return (count + size - 1) / size;
}

/// 1 for a scalar.
int64_t LastOf(const Shape& shape);
/// Of the axes [`begin`, `end`), which must be known.
int64_t ProductOf(const Shape& shape, int begin, int end);
/// Whether a tensor of this shape, which may be unknown, could have padding.
bool MayNeedPadding(const Shape& shape);

struct Layout {
  /// With no more gaps than the padding.
  explicit Layout(const TensorInfo& tensor);
  /// Nothing unless the strides are those of evenly spaced rows of whole quads.
  static std::optional<Layout> Of(const TensorInfo& tensor, const Strides& strides);

  int64_t Last() const { return LastOf(info.shape); }
  int64_t Quads() const { return DivideRoundingUp(Last(), 4); }
  int64_t Rows() const { return ProductOf(info.shape, 0, info.shape.Rank() - 1); }
  size_t Bytes() const;
  /// In elements.
  Strides GetStrides() const;

  TensorInfo info;
  int64_t row_stride;
};

/// Where the positions of some axes lie, counted in rows. Axes that continue one another are one.
class RowMap {
 public:
  struct Axis {
    int64_t size;
    int64_t stride;
  };

  /// For the rows of `target`, those of a tensor of `shape` that broadcasts to it. With `inner`
  /// above 1, that many last axes are left out of both.
  static RowMap Broadcast(const Shape& shape, const Shape& target, int inner = 1);

  /// Axes are added from the innermost outwards.
  void AddOuter(int64_t size, int64_t stride);
  std::span<const Axis> Axes() const { return std::span(axes_).first(count_); }
  int64_t Positions() const;

 private:
  std::array<Axis, Shape::kMaxRank> axes_{};
  size_t count_ = 0;
};

}  // namespace tenon::gpu
