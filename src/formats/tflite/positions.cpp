#include "formats/tflite/positions.h"

#include <utility>

#include "tenon/ops/movement.h"
#include "tenon/ops/reshaping.h"

namespace tenon::tflite {

using enum ops::BinaryFunction;
using enum ops::Relation;

const Value* Joined(Node& node, Values parts) {
  if (parts.size() <= 1) {
    return parts.empty() ? node.Integers({}) : parts[0];
  }
  return node.Add(ops::Concat{}, std::move(parts));
}

const Value* Sizes(Node& node, const Value* x, int begin, int end) {
  Values sizes;
  for (int axis = begin; axis < end; ++axis) {
    sizes.push_back(node.Dimension(x, axis));
  }
  return Joined(node, std::move(sizes));
}

const Value* Sizes(Node& node, const Value* x) {
  return node.Add(ops::Shape{}, {x});
}

const Value* Product(Node& node, const Value* sizes) {
  return node.Reduce(ops::ReduceFunction::Product, sizes, {0});
}

Values StridesOf(Node& node, const Value* x) {
  Values strides(RankOf(x), node.Integers({1}));
  for (int axis = RankOf(x) - 1; axis > 0; --axis) {
    strides[axis - 1] = node.Binary(Multiply, strides[axis], node.Dimension(x, axis));
  }
  return strides;
}

const Value* Entries(Node& node, const Value* vector, int64_t begin, int64_t end) {
  return node.Add(ops::Slice{}, {vector, node.Integers({begin}), node.Integers({end})});
}

const Value* Along(Node& node, const Value* vector, int axis, int rank) {
  std::vector<int64_t> shape(rank - axis, 1);
  shape[0] = -1;
  return node.Reshape(vector, shape);
}

const Value* WithAxes(Node& node, const Value* x, const std::vector<int64_t>& axes) {
  return axes.empty() ? x : node.Add(ops::Unsqueeze{}, {x, node.Integers(axes)});
}

const Value* Broadcast(Node& node, const Value* x, const Value* shape) {
  // `ops::Expand` would enlarge the shape to suit `x`, and the reshape fails if it has.
  return node.Add(ops::Reshape{}, {node.Add(ops::Expand{}, {x, shape}), shape});
}

const Value* Choose(Node& node, const Value* condition, const Value* yes, const Value* no) {
  return node.Add(ops::Select{}, {condition, yes, no});
}

const Value* Clamped(Node& node, const Value* x, double lowest, const Value* highest) {
  return node.Binary(Minimum, node.Binary(Maximum, x, lowest), highest);
}

AxisView ViewAround(Node& node, const Value* x, const Value* axis) {
  const int rank = RankOf(x);
  Require(rank > 0, "a scalar has no axes");
  axis = node.Reshape(node.Cast(axis, DataType::Int64), {1});
  const Value* exists = node.Binary(BitwiseAnd, node.Compare(GreaterOrEqual, axis, -rank),
                                    node.Compare(Less, axis, rank));
  axis = node.Binary(Modulo, node.Checked(axis, exists, "the axis is out of range"), rank);
  const Value* axes = node.Count(node.Integers({rank}));
  const Value* sizes = Sizes(node, x);
  Values parts;
  for (const ops::Relation side : {Less, Equal, Greater}) {
    const Value* is_on_side = node.Compare(side, axes, axis);
    parts.push_back(Product(node, Choose(node, is_on_side, sizes, node.Integers({1}))));
  }
  return {node.ReshapeToParts(x, std::move(parts)), axis};
}

}  // namespace tenon::tflite
