#include "formats/tflite/positions.h"

#include "base/check.h"
#include "formats/tflite/node.h"

namespace tenon::tflite {

Terms StridesOf(const Term& x) {
  Terms strides(RankOf(x), x.Builder().Integers({1}));
  for (int axis = RankOf(x) - 1; axis > 0; --axis) {
    strides[axis - 1] = strides[axis] * x.Size(axis);
  }
  return strides;
}

Term Along(const Term& vector, int axis, int rank) {
  return vector.Reshape({-1, std::vector<int64_t>(rank - axis - 1, 1)});
}

Term Broadcast(const Term& x, const Term& shape) {
  // `ops::Expand` would enlarge the shape to suit `x`, and the reshape fails if it has.
  return x.Expand({shape}).Reshape({shape});
}

AxisView ViewAround(const Term& x, const Term& axis) {
  const int rank = RankOf(x);
  Require(rank > 0, "a scalar has no axes");
  const Term given = axis.Cast(DataType::Int64).Reshape({1});
  const Term exists = given.Is(GreaterOrEqual, -rank) & given.Is(Less, rank);
  const Term resolved = given.Checked(exists, "the axis is out of range").Apply(Modulo, rank);
  const Term axes = x.Axes(0);
  const Term sizes = x.Sizes();
  const auto volume = [&](ops::Relation side) {
    return axes.Is(side, resolved).Select(sizes, sizes.Number(1)).Product();
  };
  return {x.Reshape({volume(Less), volume(Equal), volume(Greater)}), resolved};
}

}  // namespace tenon::tflite
