// Activations, arithmetic and conversions.
#include "formats/tflite/node.h"
#include "tenon/ops/conversion.h"

namespace tenon::tflite {
namespace {

using enum ops::BinaryFunction;
using enum ops::UnaryFunction;

Values Apply(Node& node, const ops::Unary& op) {
  return {node.Compute(op, {node.Input(0)})};
}

template <ops::UnaryFunction Function>
Values ReadUnary(Node& node) {
  return Apply(node, {Function});
}

Values ReadElu(Node& node) {
  return Apply(node, {Elu, 1});
}

Values ReadLeakyRelu(Node& node) {
  constexpr Field<float> kAlpha{0};
  return Apply(node, {LeakyRelu, node.Option(kAlpha)});
}

Values ReadGelu(Node& node) {
  constexpr Field<bool> kApproximate{0};
  return Apply(node, {node.Option(kApproximate) ? GeluTanh : Gelu});
}

Values ReadRelu(Node& node) {
  return {node.Compute(ops::Clamp{.lowest = 0}, {node.Input(0)})};
}

template <int Lowest, int Highest>
Values ReadBoundedRelu(Node& node) {
  return {node.Compute(ops::Clamp{Lowest, Highest}, {node.Input(0)})};
}

const Value* Combine(Node& node, ops::BinaryFunction function) {
  return node.Compute(ops::Binary{function}, {node.Input(0), node.Input(1)});
}

template <ops::BinaryFunction Function>
Values ReadBinary(Node& node) {
  return {Combine(node, Function)};
}

template <ops::BinaryFunction Function>
Values ReadArithmetic(Node& node) {
  constexpr int kActivation = 0;
  constexpr int kPowerOfTwoScales = 1;
  if (Function == Add || Function == Subtract) {
    node.Ignore(kPowerOfTwoScales);  // It chooses between two int16 kernels.
  }
  return {node.Activate(Combine(node, Function), kActivation)};
}

template <ops::BinaryFunction Function>
Values ReadExtremum(Node& node) {
  const Value* a = node.StoredInput(0);
  return {node.Binary(Function, a, node.StoredInput(1))};
}

Values ReadSquare(Node& node) {
  return {node.Compute(ops::Binary{Multiply}, {node.Input(0), node.Input(0)})};
}

Values ReadAddN(Node& node) {
  const Value* sum = node.Input(0);
  RequireSupported(!sum->Info().quantization, "quantized inputs are not supported");
  for (int slot = 1; slot < node.InputCount(); ++slot) {
    sum = node.Binary(Add, sum, node.Input(slot));
  }
  return {sum};
}

Values ReadCast(Node& node) {
  // The options repeat the types of the tensors.
  node.Ignore(0);
  node.Ignore(1);
  return {node.Cast(node.Input(0), node.OutputEncoding().type)};
}

Values ReadQuantize(Node& node) {
  const Encoding output = node.OutputEncoding();
  RequireSupported(SizeOf(output.type) < sizeof(int32_t), "an output of {} is not supported",
                   output.type);
  RequireSupported(TypeOf(node.Input(0)) != DataType::Int32, "an input of int32 is not supported");
  return {node.Add(ops::Quantize{output}, {node.Input(0)})};
}

Values ReadDequantize(Node& node) {
  const Value* x = node.Input(0);
  const DataType type = node.OutputEncoding().type;
  Require(IsFloat(type), "the output is {}, and must be floats", type);
  return {IsFloat(TypeOf(x)) ? node.Cast(x, type) : node.Add(ops::Dequantize{type}, {x})};
}

constexpr Translation kTranslations[] = {
    {"ABS", ReadUnary<Abs>},
    {"ADD", ReadArithmetic<Add>, OptionsType::Add},
    {"ADD_N", ReadAddN},
    {"ATAN2", ReadBinary<Atan2>},
    {"BITWISE_XOR", ReadBinary<BitwiseXor>},
    {"CAST", ReadCast, OptionsType::Cast},
    {"CEIL", ReadUnary<Ceil>},
    {"COS", ReadUnary<Cos>},
    {"DEQUANTIZE", ReadDequantize},
    {"DIV", ReadArithmetic<Divide>, OptionsType::Div},
    {"ELU", ReadElu},
    {"EXP", ReadUnary<Exp>},
    {"FLOOR", ReadUnary<Floor>},
    {"FLOOR_DIV", ReadBinary<FloorDivide>},
    {"FLOOR_MOD", ReadBinary<Modulo>},
    {"GELU", ReadGelu, OptionsType::Gelu},
    {"HARD_SWISH", ReadUnary<HardSwish>},
    {"LEAKY_RELU", ReadLeakyRelu, OptionsType::LeakyRelu},
    {"LOG", ReadUnary<Log>},
    {"LOGICAL_AND", ReadBinary<BitwiseAnd>},
    {"LOGICAL_OR", ReadBinary<BitwiseOr>},
    {"LOGISTIC", ReadUnary<Sigmoid>},
    {"MAXIMUM", ReadExtremum<Maximum>},
    {"MINIMUM", ReadExtremum<Minimum>},
    {"MUL", ReadArithmetic<Multiply>, OptionsType::Mul},
    {"NEG", ReadUnary<Negate>},
    {"POW", ReadBinary<Power>},
    {"PRELU", ReadBinary<PRelu>},
    {"QUANTIZE", ReadQuantize},
    {"RELU", ReadRelu},
    {"RELU6", ReadBoundedRelu<0, 6>},
    {"RELU_0_TO_1", ReadBoundedRelu<0, 1>},
    {"RELU_N1_TO_1", ReadBoundedRelu<-1, 1>},
    {"ROUND", ReadUnary<Round>},
    {"RSQRT", ReadUnary<ReciprocalSqrt>},
    {"SIGN", ReadUnary<Sign>},
    {"SIN", ReadUnary<Sin>},
    {"SQRT", ReadUnary<Sqrt>},
    {"SQUARE", ReadSquare},
    {"SQUARED_DIFFERENCE", ReadBinary<SquaredDifference>},
    {"SUB", ReadArithmetic<Subtract>, OptionsType::Sub},
    {"TANH", ReadUnary<Tanh>},
};

}  // namespace

std::span<const Translation> ElementwiseOperators() {
  return kTranslations;
}

}  // namespace tenon::tflite
