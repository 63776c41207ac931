// Activations and arithmetic.
#include "formats/tflite/complex.h"
#include "formats/tflite/int16_functions.h"
#include "formats/tflite/node.h"

namespace tenon::tflite {
namespace {

Values Apply(Node& node, const ops::Unary& op) {
  const Term interpolated = InterpolateInt16(node, op.function);
  return {interpolated != nullptr ? interpolated : node.Compute(op, {node.Input(0)})};
}

template <ops::UnaryFunction Function>
Values ReadUnary(Node& node) {
  return Apply(node, {Function});
}

Values ReadElu(Node& node) {
  return Apply(node, {Elu, 1});
}

Values ReadLeakyRelu(Node& node) {
  const auto [alpha] = node.Options<float>();
  return Apply(node, {LeakyRelu, alpha});
}

Values ReadGelu(Node& node) {
  const auto [approximate] = node.Options<bool>();
  return Apply(node, {approximate ? GeluTanh : Gelu});
}

Values ReadRelu(Node& node) {
  return {node.Compute(ops::Clamp{.lowest = 0}, {node.Input(0)})};
}

template <int Lowest, int Highest>
Values ReadBoundedRelu(Node& node) {
  return {node.Compute(ops::Clamp{Lowest, Highest}, {node.Input(0)})};
}

Term Combine(Node& node, ops::BinaryFunction function) {
  return node.Compute(ops::Binary{function}, {node.Input(0), node.Input(1)});
}

template <ops::BinaryFunction Function>
Values ReadBinary(Node& node) {
  return {Combine(node, Function)};
}

template <ops::BinaryFunction Function>
Values ReadArithmetic(Node& node) {
  const auto [activation] = node.Options<Activation>();
  constexpr int kPowerOfTwoScales = 1;
  if (Function == Add || Function == Subtract) {
    node.Ignore(kPowerOfTwoScales);  // It chooses between two int16 kernels.
  }
  return {Activate(Combine(node, Function), activation)};
}

Values ReadMultiply(Node& node) {
  if (!IsComplex(node.OutputEntry())) {
    return ReadArithmetic<Multiply>(node);
  }
  const Term a = node.Input(0);
  const Term b = node.Input(1);
  Require(IsComplex(node.InputEntry(0)) && IsComplex(node.InputEntry(1)) &&
              node.Option(Field<Activation>{0}) == Activation::None,
          "a complex product takes two complex inputs, and no activation");
  return {MultiplyComplex(a, b)};
}

template <ops::BinaryFunction Function>
Values ReadOnStoredValues(Node& node) {
  const Term a = node.PlainInput(0);
  return {a.Apply(Function, node.PlainInput(1))};
}

template <ops::BinaryFunction Function>
Values ReadExtremum(Node& node) {
  const Term a = node.StoredInput(0);
  return {a.Apply(Function, node.StoredInput(1))};
}

Values ReadNegate(Node& node) {
  return {node.PlainInput(0).Apply(Negate)};
}

/// Under int16 data the slopes are int8.
Values ReadPRelu(Node& node) {
  const Term x = node.Input(0);
  Term slopes = node.Input(1);
  if (x.Type() == DataType::Int16 && slopes.Type() == DataType::Int8) {
    slopes =
        slopes.Cast(DataType::Int16).Reinterpret({DataType::Int16, slopes->Info().quantization});
  }
  return {node.Compute(ops::Binary{PRelu}, {x, slopes})};
}

Values ReadSquare(Node& node) {
  return {node.Compute(ops::Binary{Multiply}, {node.Input(0), node.Input(0)})};
}

Values ReadAddN(Node& node) {
  Term sum = node.Input(0);
  RequireSupported(!sum->Info().quantization, "quantized inputs are not supported");
  for (int slot = 1; slot < node.InputCount(); ++slot) {
    sum = sum + node.Input(slot);
  }
  return {sum};
}

/// The count is brought within the type's width.
Values ReadRightShift(Node& node) {
  const Term x = node.PlainInput(0);
  const double most = 8 * static_cast<double>(SizeOf(x.Type())) - 1;
  const Term count = node.PlainInput(1).AtLeast(0).AtMost(most);
  return {x.Apply(ShiftRight, count)};
}

constexpr Translation kElementwiseTable[] = {
    {"ABS", ReadUnary<Abs>},
    {"ADD", ReadArithmetic<Add>, OptionsTag{11}},
    {"ADD_N", ReadAddN},
    {"ATAN2", ReadBinary<Atan2>},
    {"BITWISE_XOR", ReadOnStoredValues<BitwiseXor>},
    {"CEIL", ReadUnary<Ceil>},
    {"COS", ReadUnary<Cos>},
    {"DIV", ReadArithmetic<Divide>, OptionsTag{29}},
    {"ELU", ReadElu},
    {"EXP", ReadUnary<Exp>},
    {"FLOOR", ReadUnary<Floor>},
    {"FLOOR_DIV", ReadOnStoredValues<FloorDivide>},
    {"FLOOR_MOD", ReadOnStoredValues<Modulo>},
    {"GELU", ReadGelu, OptionsTag{116}},
    {"HARD_SWISH", ReadUnary<HardSwish>},
    {"LEAKY_RELU", ReadLeakyRelu, OptionsTag{75}},
    {"LOG", ReadUnary<Log>},
    {"LOGICAL_AND", ReadBinary<BitwiseAnd>},
    {"LOGICAL_OR", ReadBinary<BitwiseOr>},
    {"LOGISTIC", ReadUnary<Sigmoid>},
    {"MAXIMUM", ReadExtremum<Maximum>},
    {"MINIMUM", ReadExtremum<Minimum>},
    {"MUL", ReadMultiply, OptionsTag{21}},
    {"NEG", ReadNegate},
    {"POW", ReadBinary<Power>},
    {"PRELU", ReadPRelu},
    {"RELU", ReadRelu},
    {"RELU6", ReadBoundedRelu<0, 6>},
    {"RELU_0_TO_1", ReadBoundedRelu<0, 1>},
    {"RELU_N1_TO_1", ReadBoundedRelu<-1, 1>},
    {"RIGHT_SHIFT", ReadRightShift},
    {"ROUND", ReadUnary<Round>},
    {"RSQRT", ReadUnary<ReciprocalSqrt>},
    {"SIGN", ReadUnary<Sign>},
    {"SIN", ReadUnary<Sin>},
    {"SQRT", ReadUnary<Sqrt>},
    {"SQUARE", ReadSquare},
    {"SQUARED_DIFFERENCE", ReadBinary<SquaredDifference>},
    {"SUB", ReadArithmetic<Subtract>, OptionsTag{28}},
    {"TANH", ReadUnary<Tanh>},
};

}  // namespace

constexpr Translations kElementwiseOperators = kElementwiseTable;

}  // namespace tenon::tflite
