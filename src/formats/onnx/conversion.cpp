// Constants and casts.
#include "tenon/ops/conversion.h"

#include "formats/onnx/node.h"
#include "formats/onnx/tensors.h"
#include "tenon/ops/movement.h"

namespace tenon::onnx {
namespace {

Term ReadConstant(Node& node) {
  if (node.Has("value_float")) {
    return node.Scalar(node.Float("value_float"), DataType::Float32);
  }
  if (node.Has("value_floats")) {
    return node.Floats(node.FloatList("value_floats"));
  }
  if (node.Has("value_int")) {
    return node.Integers({node.Integer("value_int")}).Reshape({});
  }
  if (node.Has("value_ints")) {
    return node.Integers(node.IntegerList("value_ints"));
  }
  if (node.Has("sparse_value")) {
    return node.SparseAttribute("sparse_value");
  }
  if (!node.Has("value")) {
    node.RequireAllRead();  // Names the string form, if it has one.
  }
  node.IgnoreUnknownAttributes();
  return node.TensorAttribute("value");
}

Term ReadConstantOfShape(Node& node) {
  const Term element = node.Has("value") ? node.TensorAttribute("value").Reshape({})
                                         : node.Scalar(0, DataType::Float32);
  return node.Add(ops::Expand{}, {element, node.Input(0)});
}

Term CastTo(Node& node, DataType type) {
  using enum ops::ExponentRounding;
  const ops::Cast op{type, node.Flag("saturate", true),
                     node.Choice<ops::ExponentRounding>(
                         "round_mode", {{"up", Up}, {"down", Down}, {"nearest", Nearest}})};
  return IsNarrow(type) ? node.Input(0).Apply(op) : node.Input(0).Cast(type);
}

Term ReadCast(Node& node) {
  return CastTo(node, node.Opset() < 6 ? ToDataType(node.String("to")) : node.Type("to"));
}

constexpr Translation kConversionTable[] = {
    {"Cast", ReadCast},
    {"CastLike", [](Node& node) { return CastTo(node, node.Input(1).Type()); }},
    {"Constant", ReadConstant},
    {"ConstantOfShape", ReadConstantOfShape},
};

}  // namespace

constexpr Translations kConversionOperators = kConversionTable;

}  // namespace tenon::onnx
