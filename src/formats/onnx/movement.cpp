// Operators that move elements.
#include "tenon/ops/movement.h"

#include "formats/onnx/node.h"
#include "lowering/compounds.h"

namespace tenon::onnx {
namespace {

Term ReadConcat(Node& node) {
  const int axis = node.Opset() < 4 ? node.Axis("axis", 1) : node.Axis("axis");
  return node.Add(ops::Concat{axis}, node.VariadicInputs());
}

Values ReadSplit(Node& node) {
  const ops::Split op{.axis = node.Axis("axis", 0), .count = node.OutputCount()};
  Term sizes = node.ListOperand("split", 13, 1);
  if (sizes == nullptr && node.Opset() < 2) {
    sizes = node.OptionalInput(1);
    sizes = sizes != nullptr ? sizes.Cast(DataType::Int64) : nullptr;
  }
  sizes = UnlessEmpty(sizes);
  if (node.Opset() >= 18 && node.Has("num_outputs")) {
    Require(sizes == nullptr, "it has both sizes and num_outputs");
    Require(node.Integer("num_outputs") == op.count, "num_outputs is not its {} outputs", op.count);
  } else if (sizes == nullptr) {
    RequireEqualParts(node.Input(0), op.axis, op.count);
  }
  return node.AddLayer(op, {node.Input(0), sizes});
}

Term ReadSlice(Node& node) {
  return node.Add(ops::Slice{}, {node.Input(0), node.ListOperand("starts", 10, 1),
                                 node.ListOperand("ends", 10, 2), node.ListOperand("axes", 10, 3),
                                 node.Opset() >= 10 ? node.OptionalInput(4) : nullptr});
}

Term ReadPad(Node& node) {
  using enum ops::PadMode;
  const ops::Pad op{node.Choice<ops::PadMode>(
      "mode", {{"constant", Constant}, {"reflect", Reflect}, {"edge", Edge}, {"wrap", Wrap}})};
  const Term x = node.Input(0);
  const Term amounts = node.ListOperand(node.Opset() < 2 ? "paddings" : "pads", 11, 1);
  Term element = nullptr;
  if (node.Opset() >= 11) {
    element = node.OptionalInput(2);
  } else if (node.Has("value")) {
    element = node.Scalar(node.Float("value"), x.Type());
  }
  element = op.mode == Constant ? UnlessEmpty(element) : nullptr;
  return node.Add(op, {x, amounts, element, node.Opset() >= 18 ? node.OptionalInput(3) : nullptr});
}

BlockLayout ReadBlockLayout(Node& node) {
  return node.Choice<BlockLayout>(
      "mode", {{"DCR", BlockLayout::ChannelsFirst}, {"CRD", BlockLayout::ChannelsFirstGrouped}});
}

Term ReadDepthToSpace(Node& node) {
  return DepthToSpace(node.Input(0), node.Integer("blocksize"), ReadBlockLayout(node));
}

Term ReadSpaceToDepth(Node& node) {
  return SpaceToDepth(node.Input(0), node.Integer("blocksize"), ReadBlockLayout(node));
}

Term ReadCenterCropPad(Node& node) {
  const Term x = node.Input(0);
  const Term axes = node.Has("axes") ? node.Integers(node.IntegerList("axes")) : x.Axes(0);
  const Term wanted = node.Input(1).Cast(DataType::Int64).Reshape({axes.Sizes()});
  // Division rounds toward zero, so an odd element is added or cut at the end.
  const Term change = wanted - x.Sizes().Gather(0, axes);
  const Term before = change / 2;
  return x.Apply(ops::Pad{}, {before.Append(0, change - before), nullptr, axes});
}

constexpr Translation kMovementTable[] = {
    {"CenterCropPad", ReadCenterCropPad},
    {"Concat", ReadConcat},
    {"DepthToSpace", ReadDepthToSpace},
    {"Expand", [](Node& node) { return node.AsLayer(ops::Expand{}, 2); }},
    {"Gather",
     [](Node& node) { return node.Input(0).Gather(node.Axis("axis", 0), node.Input(1)); }},
    {"Pad", ReadPad},
    {"Slice", ReadSlice},
    {"SpaceToDepth", ReadSpaceToDepth},
    {"Split", ReadSplit},
    {"Transpose", [](Node& node) { return node.AsLayer(ops::Transpose{node.AxisList("perm")}); }},
};

}  // namespace

constexpr Translations kMovementOperators = kMovementTable;

}  // namespace tenon::onnx
