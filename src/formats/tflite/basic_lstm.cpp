// The LSTM operator's basic kernel: one step, with one matrix for the data and the hidden state
// side by side. Its gates are input, candidate, forget and output. Ordinary layers compute it.
#include "base/arithmetic.h"
#include "formats/tflite/recurrent.h"
#include "lowering/lstm_parts.h"
#include "tenon/ops/matmul.h"
#include "tenon/ops/movement.h"

namespace tenon::tflite {
namespace {

constexpr int kHidden = 1;
constexpr int kWeights = 2;
constexpr int kBias = 3;
constexpr int kCell = 4;

LstmStep StepFloats(const Term& sums, const Term& cell) {
  const Terms gates = sums.Builder().AddLayer(ops::Split{1, 4}, {sums});
  const Term next = gates[0].Apply(Sigmoid) * gates[1].Apply(Tanh) + gates[2].Apply(Sigmoid) * cell;
  return {gates[3].Apply(Sigmoid) * next.Apply(Tanh), next, sums};
}

LstmStep StepIntegers(Node& node, const Term& exact, const Term& cell) {
  const std::vector<float>& bias_scales = node.InputEntry(kBias).scales;
  Require(bias_scales.size() == 1 && bias_scales[0] > 0, "the bias must have one positive scale");
  return StepByteLstm(exact, bias_scales[0], cell);
}

}  // namespace

Values ReadBasicLstm(Node& node) {
  const Term x = node.Input(0, 2, "data");
  const Term weights = node.Input(kWeights, 2, "weights");
  const Term hidden = node.Input(kHidden);
  const int64_t units = node.InputSize(kHidden, 1);
  Require(node.InputSize(kWeights, 0) == CheckedMultiply(units, 4),
          "the weights {} are not for 4 gates of {} units", ShapeOf(weights), units);
  const DataType type = x.Type();
  const bool is_float = IsFloat(type);
  RequireSupported(is_float || type == DataType::UInt8, "the basic kernel is not supported for {}",
                   type);
  Require(hidden.Type() == type, "the data is {}, and the hidden state is {}", type, hidden.Type());
  // Bytes of the data and of the hidden state have this scale, whatever they declare.
  const Encoding row{type, is_float ? Quantization() : Quantization(0x1p-7F, 128)};
  const Term joined = x.Reinterpret(row).Append(1, hidden.Reinterpret(row));
  const Term sums = node.Add(ops::MatMul{.transpose_b = true}, {joined, weights, node.Input(kBias)},
                             is_float ? row : Encoding{DataType::Int32});
  const Term cell = node.Input(kCell).Reshape({joined.Size(0), units});
  const LstmStep step = is_float ? StepFloats(sums, cell) : StepIntegers(node, sums, cell);
  node.KeepState(kHidden, step.hidden.Reinterpret(hidden->Info().GetEncoding()));
  node.KeepState(kCell, step.cell);
  return {step.hidden, step.cell, joined, step.sums};
}

}  // namespace tenon::tflite
