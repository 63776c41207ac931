// Activations and arithmetic.
#include <limits>

#include "formats/onnx/node.h"

namespace tenon::onnx {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr float kLargest = std::numeric_limits<float>::max();

template <ops::UnaryFunction Function>
Term ReadUnary(Node& node) {
  return node.Input(0).Apply(Function);
}

Term ReadSelu(Node& node) {
  const bool rounded = node.Opset() < 6;
  const float alpha = node.Float("alpha", rounded ? 1.6732F : 1.67326319F);
  const float gamma = node.Float("gamma", rounded ? 1.0507F : 1.05070102F);
  return node.Input(0).Apply(ops::Unary{Elu, alpha}) * gamma;
}

Term ReadCelu(Node& node) {
  const float alpha = node.Float("alpha", 1);
  Require(alpha != 0, "alpha is zero");
  const Term x = node.Input(0);
  if (alpha < 0) {
    return x.Is(Greater, 0).Select(x, (x / alpha).Apply(Expm1) * alpha);
  }
  return (x / alpha).Apply(ops::Unary{Elu, 1}) * alpha;
}

Term ReadHardSigmoid(Node& node) {
  const ops::Unary op{HardSigmoid, node.Float("alpha", 0.2F), node.Float("beta", 0.5F)};
  return node.AsLayer(op);
}

Term ReadErf(Node& node) {
  const Term x = node.Input(0);
  return IsInteger(x.Type()) ? x.Cast(DataType::Float64).Apply(Erf).Cast(x.Type()) : x.Apply(Erf);
}

Term ApplyGelu(Node& node, const Term& x) {
  return x.Apply(
      node.Choice<ops::UnaryFunction>("approximate", {{"none", Gelu}, {"tanh", GeluTanh}}));
}

Term ApplySwish(Node& node, const Term& x, float default_alpha) {
  const float alpha = node.Float("alpha", default_alpha);
  return alpha == 1 ? x.Apply(Silu) : x * (x * alpha).Apply(Sigmoid);
}

template <ops::UnaryFunction Function>
Term ReadBiasedUnary(Node& node) {
  const Term bias = node.OptionalInput(1);
  return (bias ? node.Input(0) + bias : node.Input(0)).Apply(Function);
}

/// The activated gate times input 1.
Term Gate(Node& node, const Term& activated) {
  const Term x = node.Input(1);
  RequireBroadcastsTo(ShapeOf(x), ShapeOf(activated));
  RequireBroadcastsTo(ShapeOf(activated), ShapeOf(x));
  return (activated * x.Widened()).Cast(x.Type());
}

Term ReadSoftsign(Node& node) {
  const Term x = node.Input(0);
  return x / (x.Apply(Abs) + 1);
}

/// A bound as `Clamp` takes it, unless a run computes it or a float might not hold it.
std::optional<float> FixedBound(const Term& bound, float absent) {
  if (bound == nullptr) {
    return absent;
  }
  if (bound->GetConstant() == nullptr || !IsFloat(bound.Type()) ||
      bound.Type() == DataType::Float64) {
    return std::nullopt;
  }
  return ConstantFloat(bound, "bound");
}

Term ReadClip(Node& node) {
  Term x = node.Input(0);
  const auto bound = [&](std::string_view name, int slot, float fallback) -> Term {
    if (node.Opset() < 11) {
      return node.Scalar(node.Float(name, fallback), x.Type());
    }
    const Term input = node.OptionalInput(slot);
    Require(input == nullptr || input.Type() == x.Type(), "'{}' is not {}", name, x.Type());
    return input != nullptr ? input.AsScalar() : nullptr;
  };
  const Term low = bound("min", 1, -kLargest);
  const Term high = bound("max", 2, kLargest);
  const std::optional<float> lowest = FixedBound(low, -kInfinity);
  const std::optional<float> highest = FixedBound(high, kInfinity);
  if (lowest && highest && *lowest <= *highest) {
    return x.Apply(ops::Clamp{*lowest, *highest});
  }
  x = low != nullptr ? x.AtLeast(low) : x;
  return high != nullptr ? x.AtMost(high) : x;
}

/// Appends axes of size 1 to `b`, so that its first axis meets `axis` of `a`.
Term AlignAt(const Term& a, const Term& b, int axis) {
  const int rank = RankOf(b);
  const int trailing = RankOf(a) - NormalizeAxis(axis, RankOf(a)) - rank;
  Require(trailing >= 0, "the shape {} does not fit {} at axis {}", ShapeOf(b), ShapeOf(a), axis);
  if (trailing == 0) {
    return b;
  }
  return b.Reshape({b.Sizes(), std::vector<int64_t>(trailing, 1)});
}

template <ops::BinaryFunction Function>
Term ReadBinary(Node& node) {
  return node.Input(0).Apply(Function, SecondOperand(node));
}

Term ReadMod(Node& node) {
  return node.Input(0).Apply(node.Flag("fmod") ? Remainder : Modulo, node.Input(1));
}

Term ReadBitShift(Node& node) {
  Require(node.Has("direction"), "it has no direction");
  const auto function =
      node.Choice<ops::BinaryFunction>("direction", {{"LEFT", ShiftLeft}, {"RIGHT", ShiftRight}});
  return node.Input(0).Apply(function, node.Input(1));
}

Term ReadBitwiseNot(Node& node) {
  const Term all_bits = node.Scalar(-1, DataType::Int64).Cast(node.Input(0).Type());
  return node.Input(0) ^ all_bits;
}

Term ReadMish(Node& node) {
  const Term x = node.Input(0);
  return x * x.Apply(Softplus).Apply(Tanh);
}

Term ReadPow(Node& node) {
  const Term base = node.Input(0);
  const Term exponent = SecondOperand(node);
  const DataType type = base.Type();
  const bool alike = type == exponent.Type() || (IsInteger(type) && IsInteger(exponent.Type()));
  const DataType common = alike ? type : DataType::Float64;
  return base.Cast(common).Apply(Power, exponent.Cast(common)).Cast(type);
}

Term ReadPRelu(Node& node) {
  const Term x = node.Input(0);
  Term slope = node.Input(1);
  // Before opset 7 a vector of slopes went with the channels.
  if (node.Opset() < 7 && RankOf(slope) == 1 && RankOf(x) > 1) {
    slope = AlignAt(x, slope, 1);
  }
  return x.Apply(PRelu, slope);
}

template <ops::BinaryFunction Function>
Term ReadVariadic(Node& node) {
  Term result = nullptr;
  for (const Term& input : node.VariadicInputs()) {
    result = result == nullptr ? input : result.Apply(Function, input);
  }
  return result;
}

constexpr Translation kElementwiseTable[] = {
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
    {"Elu", [](Node& node) { return node.AsLayer(ops::Unary{Elu, node.Float("alpha", 1)}); }},
    {"Erf", ReadErf},
    {"Exp", ReadUnary<Exp>},
    {"Expm1", ReadUnary<Expm1>},
    {"Floor", ReadUnary<Floor>},
    {"GeGLU", [](Node& node) { return Gate(node, ApplyGelu(node, node.Input(0).Widened())); }},
    {"Gelu", [](Node& node) { return ApplyGelu(node, node.Input(0)); }},
    {"HardSigmoid", ReadHardSigmoid},
    {"HardSwish", ReadUnary<HardSwish>},
    {"LeakyRelu",
     [](Node& node) { return node.AsLayer(ops::Unary{LeakyRelu, node.Float("alpha", 0.01F)}); }},
    {"Log", ReadUnary<Log>},
    {"Log1p", ReadUnary<Log1p>},
    {"Max", ReadVariadic<Maximum>},
    {"Mean", [](Node& node) { return ReadVariadic<Add>(node) / node.InputCount(); }},
    {"Min", ReadVariadic<Minimum>},
    {"Mish", ReadMish},
    {"Mod", ReadMod},
    {"Mul", ReadBinary<Multiply>},
    {"Neg", ReadUnary<Negate>},
    {"Or", ReadBinary<BitwiseOr>},
    {"Pow", ReadPow},
    {"PRelu", ReadPRelu},
    {"Reciprocal", ReadUnary<Reciprocal>},
    {"Relu", [](Node& node) { return node.AsLayer(ops::Clamp{0, kInfinity}); }},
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
    {"SwiGLU", [](Node& node) { return Gate(node, ApplySwish(node, node.Input(0).Widened(), 1)); }},
    {"Swish", [](Node& node) { return ApplySwish(node, node.Input(0), 1); }},
    {"Tan", ReadUnary<Tan>},
    {"Tanh", ReadUnary<Tanh>},
    {"Xor", ReadBinary<BitwiseXor>},
    {"com.microsoft.BiasGelu", ReadBiasedUnary<Gelu>},
    {"com.microsoft.FastGelu", ReadBiasedUnary<GeluTanh>},
    {"com.microsoft.Gelu", ReadUnary<Gelu>},
    {"com.microsoft.QuickGelu", [](Node& node) { return ApplySwish(node, node.Input(0), 1.702F); }},
};

}  // namespace

Term SecondOperand(Node& node) {
  const Term b = node.Input(1);
  if (node.Opset() >= 7) {
    return b;
  }
  if (node.Flag("broadcast") && node.Has("axis")) {
    return AlignAt(node.Input(0), b, node.Axis("axis"));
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

constexpr Translations kElementwiseOperators = kElementwiseTable;

}  // namespace tenon::onnx
