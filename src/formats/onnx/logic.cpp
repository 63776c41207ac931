// Comparisons, and choosing by them.
#include "tenon/ops/logic.h"

#include <limits>

#include "formats/onnx/node.h"

namespace tenon::onnx {
namespace {

using enum ops::Relation;

template <ops::Relation Kind>
Values ReadComparison(Node& node) {
  return {node.Compare(Kind, node.Input(0), SecondOperand(node))};
}

Values ReadNot(Node& node) {
  Require(TypeOf(node.Input(0)) == DataType::Bool, "it takes bool, not {}", TypeOf(node.Input(0)));
  return {node.Compare(Equal, node.Input(0), 0.0)};
}

Values ReadIsNan(Node& node) {
  return {node.Compare(NotEqual, node.Input(0), node.Input(0))};
}

Values ReadIsInf(Node& node) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const Value* x = node.Input(0);
  Require(IsFloat(TypeOf(x)), "it takes floats, not {}", TypeOf(x));
  const bool negative = node.Flag("detect_negative", true);
  const bool positive = node.Flag("detect_positive", true);
  if (negative && positive) {
    return {node.Compare(Equal, node.Unary(ops::UnaryFunction::Abs, x), kInfinity)};
  }
  // With neither sign to detect: nothing is greater than infinity.
  return {
      node.Compare(negative || positive ? Equal : Greater, x, negative ? -kInfinity : kInfinity)};
}

Values ReadWhere(Node& node) {
  return {node.Add(ops::Select{}, {node.Input(0), node.Input(1), node.Input(2)})};
}

/// `x` where the condition holds, and zero elsewhere.
const Value* OrZero(Node& node, const Value* condition, const Value* x) {
  return node.Add(ops::Select{}, {condition, x, node.Scalar(0, TypeOf(x))});
}

Values ReadThresholdedRelu(Node& node) {
  const Value* x = node.Input(0);
  return {OrZero(node, node.Compare(Greater, x, node.Float("alpha", 1)), x)};
}

Values ReadShrink(Node& node) {
  using enum ops::BinaryFunction;
  const Value* x = node.Input(0);
  RequireSupported(IsFloat(TypeOf(x)), "an input of {} is not supported", TypeOf(x));
  const float bias = node.Float("bias", 0);
  const float threshold = node.Float("lambd", 0.5F);
  const Value* above =
      OrZero(node, node.Compare(Greater, x, threshold), node.Binary(Subtract, x, bias));
  return {node.Add(ops::Select{},
                   {node.Compare(Less, x, -threshold), node.Binary(Add, x, bias), above})};
}

Values ReadTrilu(Node& node) {
  const Value* x = node.Input(0);
  Require(RankOf(x) >= 2, "the data {} is no matrix", ShapeOf(x));
  const Value* given = node.OptionalInput(1);
  const Value* diagonal = given != nullptr ? node.Reshape(given, {}) : node.Integers({0});
  const Value* rows = node.Reshape(node.Count(node.Dimension(x, RankOf(x) - 2)), {-1, 1});
  const Value* columns = node.Count(node.Dimension(x, RankOf(x) - 1));
  const Value* distance = node.Binary(ops::BinaryFunction::Subtract, columns, rows);
  const ops::Relation kept = node.Flag("upper", true) ? GreaterOrEqual : LessOrEqual;
  return {OrZero(node, node.Compare(kept, distance, diagonal), x)};
}

constexpr Translation kTranslations[] = {
    {"Equal", ReadComparison<Equal>},
    {"Greater", ReadComparison<Greater>},
    {"GreaterOrEqual", ReadComparison<GreaterOrEqual>},
    {"IsInf", ReadIsInf},
    {"IsNaN", ReadIsNan},
    {"Less", ReadComparison<Less>},
    {"LessOrEqual", ReadComparison<LessOrEqual>},
    {"Not", ReadNot},
    {"Shrink", ReadShrink},
    {"ThresholdedRelu", ReadThresholdedRelu},
    {"Trilu", ReadTrilu},
    {"Where", ReadWhere},
};

}  // namespace

std::span<const Translation> LogicOperators() {
  return kTranslations;
}

}  // namespace tenon::onnx
