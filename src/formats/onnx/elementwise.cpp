// Activations and arithmetic.
#include <limits>

#include "formats/onnx/node.h"
#include "tenon/ops/reshaping.h"

namespace tenon::onnx {
namespace {

using enum ops::BinaryFunction;
using enum ops::UnaryFunction;

constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr float kLargest = std::numeric_limits<float>::max();

template <ops::UnaryFunction Function>
Values ReadUnary(Node& node) {
  return {node.Unary(Function, node.Input(0))};
}

Values ReadRelu(Node& node) {
  return {node.Add(ops::Clamp{0, kInfinity}, {node.Input(0)})};
}

Values ReadLeakyRelu(Node& node) {
  return {node.Add(ops::Unary{LeakyRelu, node.Float("alpha", 0.01F)}, {node.Input(0)})};
}

Values ReadElu(Node& node) {
  return {node.Add(ops::Unary{Elu, node.Float("alpha", 1)}, {node.Input(0)})};
}

Values ReadSelu(Node& node) {
  const bool rounded = node.Opset() < 6;
  const float alpha = node.Float("alpha", rounded ? 1.6732F : 1.67326319F);
  const float gamma = node.Float("gamma", rounded ? 1.0507F : 1.05070102F);
  return {node.Binary(Multiply, node.Add(ops::Unary{Elu, alpha}, {node.Input(0)}), gamma)};
}

Values ReadCelu(Node& node) {
  const float alpha = node.Float("alpha", 1);
  Require(alpha != 0, "alpha is zero");
  if (alpha < 0) {
    const Term x = node.Operand(0);
    return {x.Is(ops::Relation::Greater, 0).Select(x, (x / alpha).Apply(Expm1) * alpha)};
  }
  const Value* scaled = node.Binary(Divide, node.Input(0), alpha);
  return {node.Binary(Multiply, node.Add(ops::Unary{Elu, 1}, {scaled}), alpha)};
}

Values ReadHardSigmoid(Node& node) {
  const ops::Unary op{HardSigmoid, node.Float("alpha", 0.2F), node.Float("beta", 0.5F)};
  return {node.Add(op, {node.Input(0)})};
}

Values ReadErf(Node& node) {
  const Term x = node.Operand(0);
  return {IsInteger(x.Type()) ? x.Cast(DataType::Float64).Apply(Erf).Cast(x.Type()) : x.Apply(Erf)};
}

Term ApplyGelu(Node& node, const Term& x) {
  return x.Apply(
      node.Choice<ops::UnaryFunction>("approximate", {{"none", Gelu}, {"tanh", GeluTanh}}));
}

Term ApplySwish(Node& node, const Term& x, float default_alpha) {
  const float alpha = node.Float("alpha", default_alpha);
  return alpha == 1 ? x.Apply(Silu) : x * (x * alpha).Apply(Sigmoid);
}

Values ReadGelu(Node& node) {
  return {ApplyGelu(node, node.Operand(0))};
}

Values ReadSwish(Node& node) {
  return {ApplySwish(node, node.Operand(0), 1)};
}

Values ReadQuickGelu(Node& node) {
  return {ApplySwish(node, node.Operand(0), 1.702F)};
}

template <ops::UnaryFunction Function>
Values ReadBiasedUnary(Node& node) {
  const std::optional<Term> bias = node.OptionalOperand(1);
  return {(bias ? node.Operand(0) + *bias : node.Operand(0)).Apply(Function)};
}

/// The activated gate times input 1.
Values Gate(Node& node, const Term& activated) {
  const Term x = node.Operand(1);
  RequireBroadcastsTo(ShapeOf(x), ShapeOf(activated));
  RequireBroadcastsTo(ShapeOf(activated), ShapeOf(x));
  return {(activated * x.Widened()).Cast(x.Type())};
}

Values ReadGeGlu(Node& node) {
  return Gate(node, ApplyGelu(node, node.Operand(0).Widened()));
}

Values ReadSwiGlu(Node& node) {
  return Gate(node, ApplySwish(node, node.Operand(0).Widened(), 1));
}

Values ReadSoftsign(Node& node) {
  const Value* x = node.Input(0);
  return {node.Binary(Divide, x, node.Binary(Add, node.Unary(Abs, x), 1))};
}

/// A bound as `Clamp` takes it, unless a run computes it or a float might not hold it.
std::optional<float> FixedBound(const Value* bound, float absent) {
  if (bound == nullptr) {
    return absent;
  }
  if (bound->GetConstant() == nullptr || !IsFloat(TypeOf(bound)) ||
      TypeOf(bound) == DataType::Float64) {
    return std::nullopt;
  }
  return ConstantFloat(bound, "bound");
}

Values ReadClip(Node& node) {
  const Value* x = node.Input(0);
  const auto bound = [&](std::string_view name, int slot, float fallback) -> const Value* {
    if (node.Opset() < 11) {
      return node.Scalar(node.Float(name, fallback), TypeOf(x));
    }
    const Value* input = node.OptionalInput(slot);
    Require(input == nullptr || TypeOf(input) == TypeOf(x), "'{}' is not {}", name, TypeOf(x));
    return input == nullptr || ShapeOf(input) == Shape() ? input : node.Reshape(input, {});
  };
  const Value* low = bound("min", 1, -kLargest);
  const Value* high = bound("max", 2, kLargest);
  const std::optional<float> lowest = FixedBound(low, -kInfinity);
  const std::optional<float> highest = FixedBound(high, kInfinity);
  if (lowest && highest && *lowest <= *highest) {
    return {node.Add(ops::Clamp{*lowest, *highest}, {x})};
  }
  x = low != nullptr ? node.Binary(Maximum, x, low) : x;
  return {high != nullptr ? node.Binary(Minimum, x, high) : x};
}

/// Appends axes of size 1 to `b`, so that its first axis meets `axis` of `a`.
const Value* AlignAt(Node& node, const Value* a, const Value* b, int axis) {
  const int rank = RankOf(b);
  const int trailing = RankOf(a) - ResolveAxis(axis, RankOf(a)) - rank;
  Require(trailing >= 0, "the shape {} does not fit {} at axis {}", ShapeOf(b), ShapeOf(a), axis);
  if (trailing == 0) {
    return b;
  }
  return node.ReshapeToParts(
      b, {node.Add(ops::Shape{}, {b}), node.Integers(std::vector<int64_t>(trailing, 1))});
}

template <ops::BinaryFunction Function>
Values ReadBinary(Node& node) {
  return {node.Binary(Function, node.Input(0), SecondOperand(node))};
}

Values ReadMod(Node& node) {
  return {node.Binary(node.Flag("fmod") ? Remainder : Modulo, node.Input(0), node.Input(1))};
}

Values ReadBitShift(Node& node) {
  Require(node.Has("direction"), "it has no direction");
  const auto function =
      node.Choice<ops::BinaryFunction>("direction", {{"LEFT", ShiftLeft}, {"RIGHT", ShiftRight}});
  return {node.Binary(function, node.Input(0), node.Input(1))};
}

Values ReadBitwiseNot(Node& node) {
  const Value* all_bits = node.Cast(node.Scalar(-1, DataType::Int64), TypeOf(node.Input(0)));
  return {node.Binary(BitwiseXor, node.Input(0), all_bits)};
}

Values ReadMish(Node& node) {
  const Value* x = node.Input(0);
  return {node.Binary(Multiply, x, node.Unary(Tanh, node.Unary(Softplus, x)))};
}

Values ReadPow(Node& node) {
  const Value* base = node.Input(0);
  const Value* exponent = SecondOperand(node);
  const DataType type = TypeOf(base);
  const bool alike = type == TypeOf(exponent) || (IsInteger(type) && IsInteger(TypeOf(exponent)));
  const DataType common = alike ? type : DataType::Float64;
  base = node.Cast(base, common);
  return {node.Cast(node.Binary(Power, base, node.Cast(exponent, common)), type)};
}

Values ReadPRelu(Node& node) {
  const Value* x = node.Input(0);
  const Value* slope = node.Input(1);
  // Before opset 7 a vector of slopes went with the channels.
  if (node.Opset() < 7 && RankOf(slope) == 1 && RankOf(x) > 1) {
    slope = AlignAt(node, x, slope, 1);
  }
  return {node.Binary(PRelu, x, slope)};
}

const Value* Combine(Node& node, ops::BinaryFunction function) {
  const Value* result = nullptr;
  for (const Value* input : node.VariadicInputs()) {
    result = result == nullptr ? input : node.Binary(function, result, input);
  }
  return result;
}

template <ops::BinaryFunction Function>
Values ReadVariadic(Node& node) {
  return {Combine(node, Function)};
}

Values ReadMean(Node& node) {
  return {node.Binary(Divide, Combine(node, Add), static_cast<double>(node.Inputs().size()))};
}

constexpr Translation kTranslations[] = {
    {"Abs", ReadUnary<Abs>},
    {"Acos", ReadUnary<Acos>},
    {"Acosh", ReadUnary<Acosh>},
    {"Add", ReadBinary<Add>},
    {"And", ReadBinary<BitwiseAnd>},
    {"Asin", ReadUnary<Asin>},
    {"Asinh", ReadUnary<Asinh>},
    {"Atan", ReadUnary<Atan>},
    {"Atanh", ReadUnary<Atanh>},
    {"BitShift", ReadBitShift},
    {"BitwiseAnd", ReadBinary<BitwiseAnd>},
    {"BitwiseNot", ReadBitwiseNot},
    {"BitwiseOr", ReadBinary<BitwiseOr>},
    {"BitwiseXor", ReadBinary<BitwiseXor>},
    {"Ceil", ReadUnary<Ceil>},
    {"Celu", ReadCelu},
    {"Clip", ReadClip},
    {"Cos", ReadUnary<Cos>},
    {"Cosh", ReadUnary<Cosh>},
    {"Div", ReadBinary<Divide>},
    {"Elu", ReadElu},
    {"Erf", ReadErf},
    {"Exp", ReadUnary<Exp>},
    {"Expm1", ReadUnary<Expm1>},
    {"Floor", ReadUnary<Floor>},
    {"GeGLU", ReadGeGlu},
    {"Gelu", ReadGelu},
    {"HardSigmoid", ReadHardSigmoid},
    {"HardSwish", ReadUnary<HardSwish>},
    {"LeakyRelu", ReadLeakyRelu},
    {"Log", ReadUnary<Log>},
    {"Log1p", ReadUnary<Log1p>},
    {"Max", ReadVariadic<Maximum>},
    {"Mean", ReadMean},
    {"Min", ReadVariadic<Minimum>},
    {"Mish", ReadMish},
    {"Mod", ReadMod},
    {"Mul", ReadBinary<Multiply>},
    {"Neg", ReadUnary<Negate>},
    {"Or", ReadBinary<BitwiseOr>},
    {"Pow", ReadPow},
    {"PRelu", ReadPRelu},
    {"Reciprocal", ReadUnary<Reciprocal>},
    {"Relu", ReadRelu},
    {"Round", ReadUnary<Round>},
    {"Selu", ReadSelu},
    {"Sigmoid", ReadUnary<Sigmoid>},
    {"Sign", ReadUnary<Sign>},
    {"Sin", ReadUnary<Sin>},
    {"Sinh", ReadUnary<Sinh>},
    {"Softplus", ReadUnary<Softplus>},
    {"Softsign", ReadSoftsign},
    {"Sqrt", ReadUnary<Sqrt>},
    {"Sub", ReadBinary<Subtract>},
    {"Sum", ReadVariadic<Add>},
    {"SwiGLU", ReadSwiGlu},
    {"Swish", ReadSwish},
    {"Tan", ReadUnary<Tan>},
    {"Tanh", ReadUnary<Tanh>},
    {"Xor", ReadBinary<BitwiseXor>},
    {"com.microsoft.BiasGelu", ReadBiasedUnary<Gelu>},
    {"com.microsoft.FastGelu", ReadBiasedUnary<GeluTanh>},
    {"com.microsoft.Gelu", ReadUnary<Gelu>},
    {"com.microsoft.QuickGelu", ReadQuickGelu},
};

}  // namespace

const Value* SecondOperand(Node& node) {
  const Value* b = node.Input(1);
  if (node.Opset() >= 7) {
    return b;
  }
  if (node.Flag("broadcast") && node.Has("axis")) {
    return AlignAt(node, node.Input(0), b, node.Axis("axis"));
  }
  node.Ignore("axis");
  return b;
}

Term FusedActivation(Node& node, const Term& x, const std::vector<float>& parameters) {
  const auto parameter = [&](size_t index) {
    Require(index < parameters.size(), "its activation lacks a parameter");
    return parameters[index];
  };
  const std::string_view name = node.String("activation", "");
  if (name.empty()) {
    return x;
  }
  if (name == "Relu" || name == "Clip") {
    return x.Apply(name == "Relu" ? ops::Clamp{0, kInfinity}
                                  : ops::Clamp{parameter(0), parameter(1)});
  }
  const auto function =
      node.Choice<ops::UnaryFunction>("activation", {{"Sigmoid", Sigmoid},
                                                     {"Tanh", Tanh},
                                                     {"Softplus", Softplus},
                                                     {"HardSwish", HardSwish},
                                                     {"LeakyRelu", LeakyRelu},
                                                     {"Elu", Elu},
                                                     {"HardSigmoid", HardSigmoid}});
  const bool has_alpha = function == LeakyRelu || function == Elu || function == HardSigmoid;
  return x.Apply(ops::Unary{function, has_alpha ? parameter(0) : 0,
                            function == HardSigmoid ? parameter(1) : 0});
}

std::span<const Translation> ElementwiseOperators() {
  return kTranslations;
}

}  // namespace tenon::onnx
