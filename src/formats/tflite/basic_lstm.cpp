// The LSTM operator's basic kernel: one step, with one matrix for the data and the hidden state
// side by side. Its gates are input, candidate, forget and output. Ordinary layers compute it.
#include <cmath>

#include "base/arithmetic.h"
#include "formats/tflite/recurrent.h"
#include "ops/fixed_point.h"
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

struct Step {
  const Value* hidden;
  const Value* cell;
  const Value* sums;
};

Step StepFloats(Node& node, const Value* sums, const Value* cell) {
  using enum ops::UnaryFunction;
  const Values gates = node.AddLayer(ops::Split{1, 4}, {sums});
  const Value* input = node.Unary(Sigmoid, gates[0]);
  const Value* added = node.Binary(Multiply, input, node.Unary(Tanh, gates[1]));
  cell = node.Binary(Add, added, node.Binary(Multiply, node.Unary(Sigmoid, gates[2]), cell));
  const Value* output = node.Unary(Sigmoid, gates[3]);
  return {node.Binary(Multiply, output, node.Unary(Tanh, cell)), cell, sums};
}

/// The steps of ops/fixed_point.h, as layers over int64. This kernel rounds at other places than
/// `ops::Lstm` does, and its cell state would drift from TFLite's there.
class FixedPoint {
 public:
  explicit FixedPoint(Node& node) : node_(node) {}

  /// Ties go upward.
  const Value* Shift(const Value* x, int bits) {
    return bits == 0
               ? x
               : node_.Binary(ShiftRight, node_.Binary(Add, x, std::ldexp(1, bits - 1)), bits);
  }

  const Value* ShiftAwayFromZero(const Value* x, int bits) {
    return Shift(node_.Binary(Add, x, node_.Binary(ShiftRight, x, 63)), bits);
  }

  const Value* Times(const Value* a, const Value* b) {
    return Shift(node_.Binary(Multiply, a, b), 15);
  }

  const Value* Saturate(const Value* x, int bits) {
    const double limit = std::ldexp(1, bits - 1);
    return node_.Binary(Minimum, node_.Binary(Maximum, x, -limit), limit - 1);
  }

  const Value* Scale(const Value* x, double factor) {
    const auto multiplier = fixed_point::Multiplier::Of(factor);
    x = Saturate(node_.Binary(ShiftLeft, x, multiplier.left), 32);
    return Shift(Shift(node_.Binary(Multiply, x, multiplier.fraction), 31), multiplier.right);
  }

  /// A negative index counts from the end, which is where a negative int16's bits put it.
  const Value* Tabulate(const fixed_point::Curve& curve) {
    Tensor table(TensorInfo{DataType::Int16, {1 << 16}});
    int32_t bits = 0;
    for (int16_t& entry : table.MutableView().AsMutable<int16_t>()) {
      entry = static_cast<int16_t>(curve(static_cast<int16_t>(bits++)));
    }
    return node_.AddConstant(Constant(table));
  }

  const Value* LookUp(const Value* table, const Value* x) {
    return node_.Cast(node_.Add(ops::Gather{}, {table, x}), DataType::Int64);
  }

 private:
  Node& node_;
};

/// The gates' sums are Q3, and the cell state is Q4.
Step StepIntegers(Node& node, const Value* exact, const Value* cell) {
  const std::vector<float>& bias_scales = node.InputEntry(kBias).scales;
  Require(bias_scales.size() == 1 && bias_scales[0] > 0, "the bias must have one positive scale");
  const Encoding state = cell->Info().GetEncoding();
  RequireSupported(state == Encoding{DataType::Int16, {0x1p-11F, 0}},
                   "the cell state must be int16 with the scale 2^-11, not {} with {}", state.type,
                   state.quantization);
  FixedPoint math(node);
  const Value* sigmoid = math.Tabulate(fixed_point::Curve::Sigmoid());
  const Value* tanh = math.Tabulate(fixed_point::Curve::Tanh(3));
  const Value* sums =
      math.Saturate(math.Scale(node.Cast(exact, DataType::Int64), 0x1p12 * bias_scales[0]), 16);
  const Values gates = node.AddLayer(ops::Split{1, 4}, {sums});
  const Value* input = math.LookUp(sigmoid, gates[0]);
  const Value* added = math.ShiftAwayFromZero(math.Times(input, math.LookUp(tanh, gates[1])), 4);
  cell = node.Cast(cell, DataType::Int64);
  cell =
      math.Saturate(node.Binary(Add, added, math.Times(math.LookUp(sigmoid, gates[2]), cell)), 16);
  const Value* squashed = math.LookUp(tanh, math.Saturate(node.Binary(Multiply, cell, 2), 16));
  const Value* output = math.Times(math.LookUp(sigmoid, gates[3]), squashed);
  const Value* hidden = node.Binary(Add, math.Saturate(math.ShiftAwayFromZero(output, 8), 8), 128);
  return {node.Cast(hidden, DataType::UInt8),
          node.Reinterpret(node.Cast(cell, DataType::Int16), state),
          node.Cast(sums, DataType::Int16)};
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
  const Step step = (is_float ? StepFloats : StepIntegers)(node, sums, cell);
  KeepState(node, kHidden,
            node.Reinterpret(step.hidden, node.Input(kHidden)->Info().GetEncoding()));
  KeepState(node, kCell, step.cell);
  return {step.hidden, step.cell, joined, step.sums};
}

}  // namespace tenon::tflite
