// Comparisons, and choosing by them.
#include "tenon/ops/logic.h"

#include <limits>

#include "formats/onnx/node.h"
#include "formats/onnx/tensors.h"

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
  const Term input = node.Operand(0);
  const Term x = IsInteger(input.Type()) ? input.Cast(DataType::Float64) : input;
  const float bias = node.Float("bias", 0);
  const float threshold = node.Float("lambd", 0.5F);
  const Term above = x.Is(Greater, threshold).Select(x - bias, x.Number(0));
  return {x.Is(Less, -threshold).Select(x + bias, above).Cast(input.Type())};
}

/// For each element of `x`'s matrices, how far it lies above the diagonal.
Term DiagonalNumbers(const Term& x) {
  return x.Size(-1).Count() - x.Size(-2).Count().Unsqueeze({1});
}

Values ReadTrilu(Node& node) {
  const Term x = node.Operand(0);
  Require(!ShapeOf(x).HasRank() || RankOf(x) >= 2, "the data {} is no matrix", ShapeOf(x));
  const std::optional<Term> given = node.OptionalOperand(1);
  const Term diagonal = given ? given->Reshape({}) : Term::List(node, {0});
  const ops::Relation kept = node.Flag("upper", true) ? GreaterOrEqual : LessOrEqual;
  return {OrZero(node, DiagonalNumbers(x).Is(kept, diagonal), x)};
}

Values ReadEyeLike(Node& node) {
  const Term x = node.Operand(0).OfRank(2, "input");
  const DataType type = node.Has("dtype") ? ToDataType(node.Integer("dtype")) : x.Type();
  return {DiagonalNumbers(x).Is(Equal, Term::List(node, {node.Integer("k", 0)})).Cast(type)};
}

constexpr Translation kTranslations[] = {
    {"Equal", ReadComparison<Equal>},
    {"EyeLike", ReadEyeLike},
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
    {"com.microsoft.Trilu", ReadTrilu},
};

}  // namespace

std::span<const Translation> LogicOperators() {
  return kTranslations;
}

}  // namespace tenon::onnx
