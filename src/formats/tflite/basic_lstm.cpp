// The LSTM operator's basic kernel: one step, with one matrix for the data and the hidden state
// side by side. Its gates are input, candidate, forget and output. Ordinary layers compute it.
#include "base/arithmetic.h"
#include "formats/tflite/recurrent.h"
#include "lowering/lstm_parts.h"
#include "tenon/ops/matmul.h"
#include "tenon/ops/movement.h"

namespace tenon::tflite {
namespace {

using enum ops::BinaryFunction;

constexpr int kHidden = 1;
constexpr int kWeights = 2;
constexpr int kBias = 3;
constexpr int kCell = 4;

/// The data's and the hidden state's, whatever they declare.
Encoding ByteEncoding() {
  return {DataType::UInt8, {0x1p-7F, 128}};
}

LstmStep StepFloats(Node& node, const Value* sums, const Value* cell) {
  using enum ops::UnaryFunction;
  const Values gates = node.AddLayer(ops::Split{1, 4}, {sums});
  const Value* input = node.Unary(Sigmoid, gates[0]);
  const Value* added = node.Binary(Multiply, input, node.Unary(Tanh, gates[1]));
  cell = node.Binary(Add, added, node.Binary(Multiply, node.Unary(Sigmoid, gates[2]), cell));
  const Value* output = node.Unary(Sigmoid, gates[3]);
  return {node.Binary(Multiply, output, node.Unary(Tanh, cell)), cell, sums};
}

LstmStep StepIntegers(Node& node, const Value* exact, const Value* cell) {
  const std::vector<float>& bias_scales = node.InputEntry(kBias).scales;
  Require(bias_scales.size() == 1 && bias_scales[0] > 0, "the bias must have one positive scale");
  return StepByteLstm(node, exact, bias_scales[0], cell);
}

}  // namespace

Values ReadBasicLstm(Node& node) {
  RequireRank(node.Input(0), 2, "data");
  RequireRank(node.Input(kWeights), 2, "weights");
  const int64_t units = node.InputSize(kHidden, 1);
  Require(node.InputSize(kWeights, 0) == CheckedMultiply(units, 4),
          "the weights {} are not for 4 gates of {} units", ShapeOf(node.Input(kWeights)), units);
  const DataType type = TypeOf(node.Input(0));
  const bool is_float = IsFloat(type);
  RequireSupported(is_float || type == DataType::UInt8, "the basic kernel is not supported for {}",
                   type);
  Require(TypeOf(node.Input(kHidden)) == type, "the data is {}, and the hidden state is {}", type,
          TypeOf(node.Input(kHidden)));
  const Encoding row = is_float ? Encoding{type} : ByteEncoding();
  const Value* joined = node.Add(ops::Concat{1}, {node.Reinterpret(node.Input(0), row),
                                                  node.Reinterpret(node.Input(kHidden), row)});
  const Value* sums =
      node.Add(ops::MatMul{.transpose_b = true}, {joined, node.Input(kWeights), node.Input(kBias)},
               is_float ? row : Encoding{DataType::Int32});
  const Value* cell =
      node.ReshapeToParts(node.Input(kCell), {node.Dimension(joined, 0), node.Integers({units})});
  const LstmStep step = (is_float ? StepFloats : StepIntegers)(node, sums, cell);
  KeepState(node, kHidden,
            node.Reinterpret(step.hidden, node.Input(kHidden)->Info().GetEncoding()));
  KeepState(node, kCell, step.cell);
  return {step.hidden, step.cell, joined, step.sums};
}

}  // namespace tenon::tflite
