// Operators that cut a tensor into parts.
#include <algorithm>

#include "formats/tflite/positions.h"
#include "tenon/ops/movement.h"
#include "tenon/ops/reshaping.h"

namespace tenon::tflite {
namespace {

using enum ops::BinaryFunction;

/// Fails unless each size is -1 or fits in what follows its start.
const Value* CheckSizes(Node& node, const Value* x, const Value* starts, const Value* sizes) {
  using enum ops::Relation;
  const Value* room = node.Binary(Subtract, Sizes(node, x), starts);
  const Value* fits =
      node.Binary(BitwiseAnd, node.Compare(GreaterOrEqual, sizes, -1),
                  node.Compare(LessOrEqual, node.Binary(Maximum, sizes, 0.0), room));
  return node.Checked(sizes, fits, "the size does not fit in the data");
}

Values ReadSlice(Node& node) {
  const Value* x = node.StoredInput(0);
  const Value* starts = node.Cast(node.IndexInput(1), DataType::Int64);
  const Value* given = node.IntegerInput(2);
  // A check that waits for a run would hide the sizes that are known now.
  const bool is_constant = starts->GetConstant() != nullptr && given->GetConstant() != nullptr;
  const bool is_checked = !is_constant || ShapeOf(x).IsKnown();
  const Value* sizes = is_checked ? CheckSizes(node, x, starts, given) : given;
  // A size of -1 takes the rest of the axis.
  const Value* rest =
      node.Binary(Multiply, node.Binary(Minimum, sizes, 0.0), node.Integers({-kFar}));
  const Value* ends = node.Binary(Add, starts, node.Binary(Maximum, sizes, rest));
  const Value* y = node.Add(ops::Slice{}, {x, starts, ends});
  if (given->GetConstant() == nullptr || ShapeOf(y).IsKnown()) {
    return {y};
  }
  // This declares the sizes, and fails if the data turns out to have fewer elements.
  std::vector<int64_t> shape = ConstantIntegers(given, "size");
  if (std::ranges::count(shape, 0) > 0) {
    return {y};
  }
  std::ranges::replace(shape, -1, 0);
  return {node.Add(ops::Reshape{.zero_copies_dimension = true}, {y, node.Integers(shape)})};
}

Values ReadReverse(Node& node) {
  const Value* axes = node.AsVector(node.Cast(node.Input(1), DataType::Int64));
  const Value* backwards = node.FillLike(node.Integers({-1}), axes);
  const Value* ends = node.FillLike(node.Integers({-kFar}), axes);
  return {node.Add(ops::Slice{}, {node.StoredInput(0), backwards, ends, axes, backwards})};
}

/// The split of `x` along `axis` into the node's outputs, whose number option 0 repeats.
ops::Split ReadParts(Node& node, const Value* x, int64_t axis) {
  const int32_t count = node.Option(Field<int32_t>{0});
  Require(count == node.OutputCount(), "it has {} parts and {} outputs", count, node.OutputCount());
  return {.axis = ResolveAxis(axis, RankOf(x)), .count = count};
}

/// Into equal parts, unless there are `sizes`.
Values Split(Node& node, const Value* x, const Value* axis, const Value* sizes) {
  const bool is_constant = axis->GetConstant() != nullptr;
  const AxisView view = is_constant ? AxisView{x} : ViewAround(node, x, axis);
  const ops::Split op = ReadParts(node, view.data, is_constant ? ConstantInteger(axis, "axis") : 1);
  if (sizes == nullptr) {
    RequireEqualParts(view.data, op.axis, op.count);
  }
  if (sizes == nullptr && ShapeOf(view.data)[op.axis] == Shape::kUnknown) {
    // With the sizes spelled out, a remainder is an error.
    const Value* size = node.Binary(Divide, node.Dimension(view.data, op.axis), op.count);
    sizes = node.Add(ops::Expand{}, {size, node.Integers({op.count})});
  }
  Values parts = node.AddLayer(op, {view.data, sizes});
  if (!is_constant) {
    const Value* is_split =
        node.Compare(ops::Relation::Equal, node.Count(node.Integers({RankOf(x)})), view.axis);
    for (const Value*& part : parts) {
      part = node.Add(ops::Reshape{},
                      {part, Choose(node, is_split, node.Dimension(part, 1), Sizes(node, x))});
    }
  }
  return parts;
}

Values ReadSplit(Node& node) {
  return Split(node, node.StoredInput(1), node.Input(0), nullptr);
}

Values ReadSplitV(Node& node) {
  return Split(node, node.StoredInput(0), node.Input(2), node.Input(1));
}

Values ReadUnpack(Node& node) {
  constexpr Field<int32_t> kAxis{1};
  const Value* x = node.StoredInput(0);
  const ops::Split op = ReadParts(node, x, node.Option(kAxis));
  const Value* axes = node.Integers({op.axis});
  Values parts = node.AddLayer(op, {x});
  for (const Value*& part : parts) {
    part = node.Add(ops::Squeeze{}, {part, axes});
  }
  return parts;
}

constexpr Translation kTranslations[] = {
    {"REVERSE_V2", ReadReverse},
    {"SLICE", ReadSlice},
    {"SPLIT", ReadSplit, OptionsType::Split},
    {"SPLIT_V", ReadSplitV, OptionsType::SplitV},
    {"UNPACK", ReadUnpack, OptionsType::Unpack},
};

}  // namespace

std::span<const Translation> SlicingOperators() {
  return kTranslations;
}

}  // namespace tenon::tflite
