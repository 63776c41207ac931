// Operators that read or change a shape.
#include "tenon/ops/reshaping.h"

#include <algorithm>

#include "formats/tflite/node.h"

namespace tenon::tflite {
namespace {

Values ReadReshape(Node& node) {
  const auto [listed] = node.Options<std::vector<int32_t>>();
  const std::vector<int64_t> option(listed.begin(), listed.end());
  Term shape = node.OptionalInput(1);
  // An input that is not a vector gives way to the option, where [0] once stood for a scalar.
  if (shape == nullptr || (ShapeOf(shape).HasRank() && RankOf(shape) != 1)) {
    shape = node.Integers(option == std::vector<int64_t>{0} ? std::vector<int64_t>() : option);
  }
  return {node.Add(ops::Reshape{}, {node.StoredInput(0), shape})};
}

Values ReadSqueeze(Node& node) {
  const auto [listed] = node.Options<std::vector<int32_t>>();
  const Shape& shape = ShapeOf(node.Input(0));
  // An axis may be listed more than once.
  std::vector<int64_t> axes;
  for (int64_t axis : listed) {
    axis = shape.HasRank() ? NormalizeAxis(axis, shape.Rank()) : axis;
    if (std::ranges::count(axes, axis) == 0) {
      axes.push_back(axis);
    }
  }
  return {node.Add(ops::Squeeze{},
                   {node.StoredInput(0), axes.empty() ? nullptr : node.Integers(axes)})};
}

Values ReadExpandDims(Node& node) {
  return {node.Add(ops::Unsqueeze{}, {node.StoredInput(0), node.Input(1).Reshape({1})})};
}

Values ReadShape(Node& node) {
  node.Ignore(0);  // The option repeats the type of the output.
  return {node.Input(0).Apply(ops::Shape{.type = node.OutputEncoding().type})};
}

Values ReadRank(Node& node) {
  return {node.Input(0).Apply(ops::Rank{})};
}

constexpr Translation kReshapingTable[] = {
    {"EXPAND_DIMS", ReadExpandDims},          {"RANK", ReadRank},
    {"RESHAPE", ReadReshape, OptionsTag{17}}, {"SHAPE", ReadShape, OptionsTag{55}},
    {"SQUEEZE", ReadSqueeze, OptionsTag{30}},
};

}  // namespace

constexpr Translations kReshapingOperators = kReshapingTable;

}  // namespace tenon::tflite
