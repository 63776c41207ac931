#include "cpu/layout.h"

namespace tenon::cpu {

bool Layout::HasDenseChannels() const {
  return Channels() <= 1 || strides[info.shape.Rank() - 1] == 1;
}

bool Layout::HasDenseRuns() const {
  for (int axis = info.shape.Rank() - 1; axis >= 0; --axis) {
    if (info.shape[axis] > 1) {
      return strides[axis] == 1;
    }
  }
  return true;
}

std::optional<int64_t> Layout::PixelStride() const {
  if (IsDense(info.shape, strides)) {
    return Channels();
  }
  std::optional<int64_t> stride;
  int64_t pixels = 1;
  for (int axis = info.shape.Rank() - 2; axis >= 0; pixels *= info.shape[axis--]) {
    if (info.shape[axis] > 1) {
      stride = stride.value_or(strides[axis]);
      if (strides[axis] != *stride * pixels) {
        return std::nullopt;
      }
    }
  }
  return HasDenseChannels() ? stride : std::nullopt;
}

Strides Layout::BroadcastTo(const Shape& target) const {
  Strides result{};
  const int missing = target.Rank() - info.shape.Rank();
  for (int axis = 0; axis < info.shape.Rank(); ++axis) {
    result[missing + axis] = info.shape[axis] == 1 ? 0 : strides[axis];
  }
  return result;
}

}  // namespace tenon::cpu
