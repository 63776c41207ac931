// Comparisons, and choosing by them.
#include "tenon/ops/logic.h"

#include <limits>

#include "formats/onnx/node.h"

namespace tenon::onnx {
namespace {

template <ops::Relation Kind>
Term ReadComparison(Node& node) {
  return node.Input(0).Is(Kind, SecondOperand(node));
}

Term ReadNot(Node& node) {
  Require(node.Input(0).Type() == DataType::Bool, "it takes bool, not {}", node.Input(0).Type());
  return node.Input(0).Is(Equal, 0);
}

Term ReadIsInf(Node& node) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const Term x = node.FloatInput(0);
  const bool negative = node.Flag("detect_negative", true);
  const bool positive = node.Flag("detect_positive", true);
  if (negative && positive) {
    return x.Apply(Abs).Is(Equal, kInfinity);
  }
  // With neither sign to detect: nothing is greater than infinity.
  return x.Is(negative || positive ? Equal : Greater, negative ? -kInfinity : kInfinity);
}

Term ReadThresholdedRelu(Node& node) {
  const Term x = node.Input(0);
  return x.Masked(x.Is(Greater, node.Float("alpha", 1)));
}

Term ReadShrink(Node& node) {
  const Term input = node.Input(0);
  const Term x = IsInteger(input.Type()) ? input.Cast(DataType::Float64) : input;
  const float bias = node.Float("bias", 0);
  const float threshold = node.Float("lambd", 0.5F);
  const Term above = (x - bias).Masked(x.Is(Greater, threshold));
  return x.Is(Less, -threshold).Select(x + bias, above).Cast(input.Type());
}

/// For each element of `x`'s matrices, how far it lies above the diagonal.
Term DiagonalNumbers(const Term& x) {
  return x.Size(-1).Count() - x.Size(-2).Count().Unsqueeze({1});
}

Term ReadTrilu(Node& node) {
  const Term x = node.Input(0);
  Require(!ShapeOf(x).HasRank() || RankOf(x) >= 2, "the data {} is no matrix", ShapeOf(x));
  const Term given = node.OptionalInput(1);
  const Term diagonal = given ? given.Reshape({}) : node.Integers({0});
  const ops::Relation kept = node.Flag("upper", true) ? GreaterOrEqual : LessOrEqual;
  return x.Masked(DiagonalNumbers(x).Is(kept, diagonal));
}

Term ReadEyeLike(Node& node) {
  const Term x = node.Input(0).OfRank(2, "input");
  const DataType type = node.Type("dtype", x.Type());
  return DiagonalNumbers(x).Is(Equal, node.Integers({node.Integer("k", 0)})).Cast(type);
}

constexpr Translation kLogicTable[] = {
    {"Equal", ReadComparison<Equal>},
    {"EyeLike", ReadEyeLike},
    {"Greater", ReadComparison<Greater>},
    {"GreaterOrEqual", ReadComparison<GreaterOrEqual>},
    {"IsInf", ReadIsInf},
    {"IsNaN", [](Node& node) { return node.Input(0).Is(NotEqual, node.Input(0)); }},
    {"Less", ReadComparison<Less>},
    {"LessOrEqual", ReadComparison<LessOrEqual>},
    {"Not", ReadNot},
    {"Shrink", ReadShrink},
    {"ThresholdedRelu", ReadThresholdedRelu},
    {"Trilu", ReadTrilu},
    {"Where", [](Node& node) { return node.Input(0).Select(node.Input(1), node.Input(2)); }},
    {"com.microsoft.Trilu", ReadTrilu},
};

}  // namespace

constexpr Translations kLogicOperators = kLogicTable;

}  // namespace tenon::onnx
