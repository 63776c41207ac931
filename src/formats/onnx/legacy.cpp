// The experimental operators that ONNX has removed, and that ONNX Runtime still runs.
#include <algorithm>

#include "formats/onnx/node.h"
#include "tenon/ops/movement.h"

namespace tenon::onnx {
namespace {

/// Input 0. The attributes of experimental operators were never checked.
Term ReadLegacyData(Node& node) {
  node.IgnoreUnknownAttributes();
  return node.Input(0);
}

Term ReadFloats(Node& node) {
  node.IgnoreUnknownAttributes();
  return node.FloatInput(0);
}

/// alpha * f(beta * x).
template <ops::UnaryFunction Function>
Term ReadScaledActivation(Node& node) {
  return (ReadFloats(node) * node.Float("beta")).Apply(Function) * node.Float("alpha");
}

Term ReadImageScaler(Node& node) {
  const Term x = ReadFloats(node).OfRank(4, "input");
  const Term scaled = x * node.Float("scale", 1);
  const std::vector<float> bias = node.FloatList("bias");
  if (bias.empty()) {
    return scaled;
  }
  const int64_t channels = ShapeOf(x)[1];
  Require(channels == Shape::kUnknown || channels == std::ssize(bias),
          "bias has {} entries for {} channels", bias.size(), channels);
  return scaled + node.Floats(bias).Cast(x.Type()).Reshape({x.Size(1), 1, 1});
}

/// `border` is left, top, right and bottom. `scale`, a height and a width, replaces the last two.
Term ReadCrop(Node& node) {
  const Term x = ReadLegacyData(node).OfRank(4, "input");
  const auto read_sizes = [&](std::string_view name, size_t count) {
    const std::vector<int64_t> list = node.IntegerList(name);
    Require(list.size() == count && std::ranges::min(list) >= 0 &&
                std::in_range<int32_t>(std::ranges::max(list)),
            "{} must be {} sizes, and is [{}]", name, count, Join(list));
    return list;
  };
  const std::vector<int64_t> border = read_sizes("border", 4);
  const Term starts = node.Integers({border[1], border[0]});
  const Term ends = node.IntegerList("scale").empty()
                        ? x.Sizes(2) - node.Integers({border[3], border[2]})
                        : starts + node.Integers(read_sizes("scale", 2));
  const Term fits = starts.Is(LessOrEqual, ends) & ends.Is(LessOrEqual, x.Sizes(2));
  const Term checked = ends.Checked(fits, "the crop does not fit in the image");
  return x.Apply(ops::Slice{}, {starts, checked, x.Axes(2)});
}

Term ReadDynamicSlice(Node& node) {
  return ReadLegacyData(node).Apply(ops::Slice{},
                                    {node.Input(1), node.Input(2), node.OptionalInput(3)});
}

constexpr Translation kLegacyTable[] = {
    {"Affine",
     [](Node& node) { return ReadFloats(node) * node.Float("alpha", 1) + node.Float("beta", 0); }},
    {"Crop", ReadCrop},
    {"DynamicSlice", ReadDynamicSlice},
    {"ImageScaler", ReadImageScaler},
    {"ParametricSoftplus", ReadScaledActivation<Softplus>},
    {"Scale", [](Node& node) { return ReadFloats(node) * node.Float("scale", 1); }},
    {"ScaledTanh", ReadScaledActivation<Tanh>},
};

}  // namespace

constexpr Translations kLegacyOperators = kLegacyTable;

}  // namespace tenon::onnx
