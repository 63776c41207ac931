#include "gpu/common/layout.h"

#include <algorithm>

namespace tenon::gpu {

int64_t LastOf(const Shape& shape) {
  return shape.Rank() == 0 ? 1 : shape[shape.Rank() - 1];
}

int64_t ProductOf(const Shape& shape, int begin, int end) {
  Shape part;
  for (int axis = std::max(begin, 0); axis < end; ++axis) {
    part.Append(shape[axis]);
  }
  return part.ElementCount();
}

bool MayNeedPadding(const Shape& shape) {
  return LastOf(shape) % 4 != 0;
}

Layout::Layout(const TensorInfo& tensor) : info(tensor), row_stride(4 * Quads()) {}

std::optional<Layout> Layout::Of(const TensorInfo& tensor, const Strides& strides) {
  const Shape& shape = tensor.shape;
  Layout layout(tensor);
  if (shape.ElementCount() == 0) {
    return layout;
  }
  for (int axis = 0; axis + 1 < shape.Rank(); ++axis) {
    layout.row_stride = shape[axis] > 1 ? strides[axis] : layout.row_stride;
  }
  const Strides even = layout.GetStrides();
  for (int axis = 0; axis < shape.Rank(); ++axis) {
    if (shape[axis] > 1 && strides[axis] != even[axis]) {
      return std::nullopt;
    }
  }
  const bool fits = layout.row_stride % 4 == 0 && layout.row_stride >= layout.Last();
  return fits ? std::optional(layout) : std::nullopt;
}

size_t Layout::Bytes() const {
  if (info.shape.ElementCount() == 0) {
    return 0;
  }
  return TensorInfo{info.type, {Rows() - 1, row_stride}}.ByteSize() +
         4 * Quads() * SizeOf(info.type);
}

Strides Layout::GetStrides() const {
  Shape stored = info.shape;
  if (stored.Rank() > 0) {
    stored[stored.Rank() - 1] = row_stride;
  }
  return DenseStrides(stored);
}

RowMap RowMap::Broadcast(const Shape& shape, const Shape& target, int inner) {
  RowMap map;
  int64_t stride = 1;
  for (int back = inner + 1; back <= target.Rank(); ++back) {
    const int64_t size = back <= shape.Rank() ? shape[shape.Rank() - back] : 1;
    map.AddOuter(target[target.Rank() - back], size == 1 ? 0 : stride);
    stride *= size;
  }
  return map;
}

void RowMap::AddOuter(int64_t size, int64_t stride) {
  if (size == 1) {
    return;
  }
  if (count_ > 0 && stride == axes_[count_ - 1].size * axes_[count_ - 1].stride) {
    axes_[count_ - 1].size *= size;
  } else {
    axes_[count_++] = {size, stride};
  }
}

int64_t RowMap::Positions() const {
  int64_t count = 1;
  for (const Axis& axis : Axes()) {
    count *= axis.size;
  }
  return count;
}

}  // namespace tenon::gpu
