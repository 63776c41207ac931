#include "ops/broadcast.h"

#include <algorithm>

#include "base/check.h"
#include "ops/axes.h"

namespace tenon {

Shape BroadcastShapes(const Shape& a, const Shape& b) {
  if (!a.HasRank() || !b.HasRank()) {
    return Shape::Unranked();
  }
  Shape result;
  for (int from_end = std::max(a.Rank(), b.Rank()); from_end > 0; --from_end) {
    const int64_t first = from_end <= a.Rank() ? a[a.Rank() - from_end] : 1;
    const int64_t second = from_end <= b.Rank() ? b[b.Rank() - from_end] : 1;
    if (first == 1 || second == 1) {
      result.Append(first == 1 ? second : first);
    } else {
      Require(MayBeEqual(first, second), "the shapes {} and {} do not broadcast", a, b);
      result.Append(std::max(first, second));
    }
  }
  return result;
}

Strides BroadcastStrides(const Shape& shape, const Shape& target) {
  const Strides dense = DenseStrides(shape);
  Strides strides{};
  for (int axis = 0; axis < shape.Rank(); ++axis) {
    strides[axis + target.Rank() - shape.Rank()] = shape[axis] == 1 ? 0 : dense[axis];
  }
  return strides;
}

}  // namespace tenon
