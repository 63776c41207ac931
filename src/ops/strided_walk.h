#pragma once

#include "base/interruption.h"
#include "tenon/shape.h"

namespace tenon {

/// Visits a shape's positions in row-major order, and follows their offsets in a strided layout.
/// After the last position it is back at the first. Each step counts as its thread's work.
class StridedWalk {
 public:
  StridedWalk(const Shape& shape, const Strides& strides) : shape_(shape), strides_(strides) {}
  explicit StridedWalk(const Shape& shape) : StridedWalk(shape, DenseStrides(shape)) {}

  int64_t Offset() const { return offset_; }
  int64_t Position(int axis) const { return position_[axis]; }

  void Next() {
    meter_.Count(8);
    for (int axis = shape_.Rank() - 1; axis >= 0; --axis) {
      if (++position_[axis] < shape_[axis]) {
        offset_ += strides_[axis];
        return;
      }
      offset_ -= (position_[axis] - 1) * strides_[axis];
      position_[axis] = 0;
    }
  }

 private:
  Shape shape_;
  Strides strides_;
  Strides position_{};
  int64_t offset_ = 0;
  WorkMeter meter_;
};

}  // namespace tenon
