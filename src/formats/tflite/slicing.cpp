// Operators that cut a tensor into parts.
#include <algorithm>

#include "formats/tflite/node.h"
#include "formats/tflite/positions.h"
#include "lowering/compounds.h"
#include "tenon/ops/movement.h"
#include "tenon/ops/reshaping.h"

namespace tenon::tflite {
namespace {

/// Fails unless each size is -1 or fits in what follows its start.
Term CheckSizes(const Term& x, const Term& starts, const Term& sizes) {
  const Term room = x.Sizes() - starts;
  const Term fits = sizes.Is(GreaterOrEqual, -1) & sizes.AtLeast(0).Is(LessOrEqual, room);
  return sizes.Checked(fits, "the size does not fit in the data");
}

Values ReadSlice(Node& node) {
  const Term x = node.StoredInput(0);
  const Term starts = node.IndexInput(1).Cast(DataType::Int64);
  const Term given = node.IntegerInput(2);
  // A check that waits for a run would hide the sizes that are known now.
  const bool is_constant = starts->GetConstant() != nullptr && given->GetConstant() != nullptr;
  const bool is_checked = !is_constant || ShapeOf(x).IsKnown();
  const Term sizes = is_checked ? CheckSizes(x, starts, given) : given;
  // A size of -1 takes the rest of the axis. Adding the start must not overflow.
  constexpr int64_t kFar = int64_t{1} << 60;
  const Term rest = sizes.AtMost(0) * node.Integers({-kFar});
  const Term ends = starts + sizes.AtLeast(rest);
  const Term y = node.Add(ops::Slice{}, {x, starts, ends});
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
  return {Reverse(node.StoredInput(0), node.Input(1))};
}

/// The split of `x` along `axis` into the node's outputs, whose number option 0 repeats.
ops::Split ReadParts(Node& node, const Term& x, int64_t axis) {
  const auto [count] = node.Options<int32_t>();
  Require(count == node.OutputCount(), "it has {} parts and {} outputs", count, node.OutputCount());
  return {.axis = NormalizeAxis(axis, RankOf(x)), .count = count};
}

/// Into equal parts, unless there are `sizes`.
Values Split(Node& node, const Term& x, const Term& axis, Term sizes) {
  const bool is_constant = axis->GetConstant() != nullptr;
  const AxisView view = is_constant ? AxisView{x, axis} : ViewAround(x, axis);
  const ops::Split op = ReadParts(node, view.data, is_constant ? ConstantInteger(axis, "axis") : 1);
  if (sizes == nullptr) {
    RequireEqualParts(view.data, op.axis, op.count);
  }
  if (sizes == nullptr && ShapeOf(view.data)[op.axis] == Shape::kUnknown) {
    // With the sizes spelled out, a remainder is an error.
    const Term size = view.data.Size(op.axis) / op.count;
    sizes = size.Expand({op.count});
  }
  Terms parts = node.AddLayer(op, {view.data, sizes});
  if (!is_constant) {
    const Term is_split = x.Axes(0).Is(Equal, view.axis);
    for (Term& part : parts) {
      part = part.Reshape({is_split.Select(part.Size(1), x.Sizes())});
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
  const Term x = node.StoredInput(0);
  const ops::Split op = ReadParts(node, x, node.Option(kAxis));
  return x.Unstack(op.axis, op.count);
}

constexpr Translation kSlicingTable[] = {
    {"REVERSE_V2", ReadReverse},
    {"SLICE", ReadSlice},
    {"SPLIT", ReadSplit, OptionsTag{35}},
    {"SPLIT_V", ReadSplitV, OptionsTag{79}},
    {"UNPACK", ReadUnpack, OptionsTag{64}},
};

}  // namespace

constexpr Translations kSlicingOperators = kSlicingTable;

}  // namespace tenon::tflite
