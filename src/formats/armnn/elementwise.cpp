// Layers that compute or convert each element on its own.
#include "formats/armnn/node.h"

namespace tenon::armnn {
namespace {

Term Apply(Node& node, ops::UnaryFunction function, float alpha = 0) {
  return node.Compute(ops::Unary{function, alpha}, {node.Input(0)});
}

Term Activate(Node& node) {
  enum class Function {
    Sigmoid,
    Tanh,
    Linear,
    Relu,
    BoundedRelu,
    SoftRelu,
    LeakyRelu,
    Abs,
    Sqrt,
    Square,
    Elu,
    HardSwish,
    Gelu,
    Count,
  };
  const Term x = node.Input(0);
  const float a = node.Number(1);
  const float b = node.Number(2);
  switch (
      static_cast<Function>(node.Choice(0, static_cast<size_t>(Function::Count), "activation"))) {
    case Function::Sigmoid:
      return Apply(node, Sigmoid);
    case Function::Tanh:
      return a == 1 && b == 1 ? Apply(node, Tanh) : node.Encoded((Real(x) * b).Apply(Tanh) * a);
    case Function::Linear:
      return node.Encoded(Real(x) * a + b);
    case Function::Relu:
      return node.Compute(ops::Clamp{.lowest = 0}, {x});
    case Function::BoundedRelu:
      return node.Compute(ops::Clamp{b, a}, {x});
    case Function::SoftRelu:
      return Apply(node, Softplus);
    case Function::LeakyRelu:
      return Apply(node, LeakyRelu, a);
    case Function::Abs:
      return Apply(node, Abs);
    case Function::Sqrt:
      return Apply(node, Sqrt);
    case Function::Square:
      return node.Compute(ops::Binary{Multiply}, {x, x});
    case Function::Elu:
      return Apply(node, Elu, a);
    case Function::HardSwish:
      return Apply(node, HardSwish);
    default:
      return Apply(node, Gelu);
  }
}

Values ReadActivation(Node& node) {
  return {Activate(node)};
}

template <ops::UnaryFunction Function>
Values ReadUnary(Node& node) {
  return {Apply(node, Function)};
}

Term BooleanInput(Node& node, int slot) {
  return Convert(node.Input(slot), {DataType::Bool});
}

Values ReadElementwiseUnary(Node& node) {
  // The gap is the logical negation.
  constexpr std::optional<ops::UnaryFunction> kFunctions[] = {
      Abs, ReciprocalSqrt, Sqrt, Exp, Negate, std::nullopt, Log, Sin, Ceil};
  const std::optional<ops::UnaryFunction> function = node.Choice(0, kFunctions, "unary operation");
  return {function ? Apply(node, *function) : BooleanInput(node, 0).Is(Equal, 0)};
}

Values Combine(Node& node, ops::BinaryFunction function) {
  return {node.Compute(ops::Binary{function}, {node.Input(0), node.Input(1)})};
}

template <ops::BinaryFunction Function>
Values ReadBinary(Node& node) {
  return Combine(node, Function);
}

Values ReadElementwiseBinary(Node& node) {
  constexpr ops::BinaryFunction kFunctions[] = {Add,      Divide,   Maximum,           Minimum,
                                                Multiply, Subtract, SquaredDifference, Power};
  return Combine(node, node.Choice(0, kFunctions, "binary operation"));
}

Values ReadLogicalBinary(Node& node) {
  constexpr ops::BinaryFunction kFunctions[] = {BitwiseAnd, BitwiseOr};
  return {BooleanInput(node, 0).Apply(node.Choice(0, kFunctions, "logical operation"),
                                      BooleanInput(node, 1))};
}

template <ops::Relation Relation>
Values ReadRelation(Node& node) {
  return {node.Input(0).Is(Relation, node.Input(1))};
}

Values ReadComparison(Node& node) {
  constexpr ops::Relation kRelations[] = {Equal, Greater,     GreaterOrEqual,
                                          Less,  LessOrEqual, NotEqual};
  return {node.Input(0).Is(node.Choice(0, kRelations, "comparison"), node.Input(1))};
}

Encoding TargetEncoding(Node& node) {
  Require(node.Output().has_value(), "its output does not say what to convert to");
  return node.OutputEncoding();
}

/// It ignores the scales on both sides, and rounds and saturates into a quantized type.
Values ReadCast(Node& node) {
  const Encoding target = TargetEncoding(node);
  const Term x = node.Input(0);
  if (!target.quantization) {
    return {x.Cast(target.type)};
  }
  return {Relabel(Convert(x.Cast(DataType::Float32), {target.type, {1, 0}}), target)};
}

Values ReadQuantize(Node& node) {
  const Encoding target = TargetEncoding(node);
  RequireSupported(static_cast<bool>(target.quantization), "an output of {} is not supported",
                   target.type);
  return {Convert(node.Input(0), target)};
}

Values ReadDequantize(Node& node) {
  return {Real(node.Input(0))};
}

constexpr Translation kElementwiseTable[] = {
    {"Abs", ReadUnary<Abs>},
    {"Activation", ReadActivation, 3},
    {"Addition", ReadBinary<Add>},
    {"Cast", ReadCast},
    {"Comparison", ReadComparison, 1},
    {"Dequantize", ReadDequantize},
    {"Division", ReadBinary<Divide>},
    {"ElementwiseBinary", ReadElementwiseBinary, 1},
    {"ElementwiseUnary", ReadElementwiseUnary, 1},
    {"Equal", ReadRelation<Equal>},
    {"Floor", ReadUnary<Floor>},
    {"Greater", ReadRelation<Greater>},
    {"LogicalBinary", ReadLogicalBinary, 1},
    {"Maximum", ReadBinary<Maximum>},
    {"Minimum", ReadBinary<Minimum>},
    {"Multiplication", ReadBinary<Multiply>},
    {"Prelu", ReadBinary<PRelu>},
    {"Quantize", ReadQuantize},
    {"Rsqrt", ReadUnary<ReciprocalSqrt>},
    {"Subtraction", ReadBinary<Subtract>},
};

}  // namespace

constexpr Translations kElementwiseLayers = kElementwiseTable;

}  // namespace tenon::armnn
