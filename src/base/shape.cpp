#include "tenon/shape.h"

#include <algorithm>

#include "base/arithmetic.h"

namespace tenon {

Shape::Shape(std::initializer_list<int64_t> dimensions)
    : Shape(std::span(dimensions.begin(), dimensions.size())) {}

Shape::Shape(std::span<const int64_t> dimensions) {
  for (const int64_t dimension : dimensions) {
    Append(dimension);
  }
}

Shape Shape::OfRank(int rank) {
  Shape shape;
  for (int axis = 0; axis < rank; ++axis) {
    shape.Append(kUnknown);
  }
  return shape;
}

Shape Shape::Unranked() {
  Shape shape;
  shape.has_rank_ = false;
  return shape;
}

int64_t Shape::ElementCount() const {
  Require(IsKnown(), "the shape {} is not fully known", *this);
  // Zeros are left out of the check, so that no stride of an empty tensor overflows either.
  int64_t product = 1;
  bool empty = false;
  for (const int64_t dimension : *this) {
    empty = empty || dimension == 0;
    Require(!__builtin_mul_overflow(product, std::max<int64_t>(dimension, 1), &product),
            "the shape {} has too many elements", *this);
  }
  return empty ? 0 : product;
}

void Shape::FailToAppend(int64_t dimension) const {
  Require(has_rank_, "a shape without a rank cannot gain a dimension");
  Require(dimension >= kUnknown, "the dimension {} is negative", dimension);
  Fail(ErrorCode::Unsupported, "tensors of more than {} dimensions are not supported", kMaxRank);
}

std::string ToString(const Shape& shape) {
  if (!shape.HasRank()) {
    return "[...]";
  }
  std::string text = "[";
  for (int axis = 0; axis < shape.Rank(); ++axis) {
    text += axis > 0 ? ", " : "";
    text += shape[axis] == Shape::kUnknown ? "?" : std::to_string(shape[axis]);
  }
  return text + "]";
}

Strides DenseStrides(const Shape& shape) {
  Strides strides{};
  int64_t stride = 1;
  for (int axis = shape.Rank() - 1; axis >= 0; --axis) {
    strides[axis] = stride;
    stride = CheckedMultiply(stride, shape[axis]);
  }
  return strides;
}

bool IsDense(const Shape& shape, const Strides& strides) {
  int64_t dense = 1;
  for (int axis = shape.Rank() - 1; axis >= 0; --axis) {
    if (shape[axis] != 1 && strides[axis] != dense) {
      return shape.ElementCount() == 0;
    }
    dense = CheckedMultiply(dense, shape[axis]);
  }
  return true;
}

}  // namespace tenon
