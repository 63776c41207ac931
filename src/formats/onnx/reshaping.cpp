// Operators that read or change a shape.
#include "tenon/ops/reshaping.h"

#include <algorithm>

#include "formats/onnx/node.h"

namespace tenon::onnx {
namespace {

Term ReadReshape(Node& node) {
  const ops::Reshape op{.zero_copies_dimension = !node.Flag("allowzero")};
  return node.Add(op, {node.Input(0), node.ListOperand("shape", 5, 1)});
}

Term ReadSqueeze(Node& node) {
  // An empty list counts as none, as in ONNX Runtime.
  return node.Input(0).Apply(ops::Squeeze{}, {UnlessEmpty(node.ListOperand("axes", 13, 1))});
}

Term ReadUnsqueeze(Node& node) {
  const Term axes = node.ListOperand("axes", 13, 1);
  Require(axes != nullptr, "it has no axes");
  return node.Add(ops::Unsqueeze{}, {node.Input(0), axes.AsVector()});
}

Term ReadShape(Node& node) {
  const auto bound = [&](std::string_view name, int fallback) {
    return static_cast<int>(
        std::clamp<int64_t>(node.Integer(name, fallback), -Shape::kMaxRank, Shape::kMaxRank));
  };
  const ops::Shape op{.begin = bound("start", 0), .end = bound("end", Shape::kMaxRank)};
  return node.AsLayer(op);
}

Term ReadSize(Node& node) {
  return node.Input(0).Sizes().Apply(ops::Reduce{ops::ReduceFunction::Product});
}

Term ReadBitCast(Node& node) {
  const DataType from = node.Input(0).Type();
  const DataType to = node.Type("to");
  Require(BitsOf(from) == BitsOf(to), "{} and {} have different widths", from, to);
  return node.Input(0).Reinterpret({to});
}

constexpr Translation kReshapingTable[] = {
    {"BitCast", ReadBitCast},
    {"Flatten", [](Node& node) { return node.AsLayer(ops::Flatten{node.Axis("axis", 1)}); }},
    {"Reshape", ReadReshape},
    {"Shape", ReadShape},
    {"Size", ReadSize},
    {"Squeeze", ReadSqueeze},
    {"Unsqueeze", ReadUnsqueeze},
};

}  // namespace

constexpr Translations kReshapingOperators = kReshapingTable;

}  // namespace tenon::onnx
