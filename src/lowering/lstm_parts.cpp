#include "lowering/lstm_parts.h"

#include <cmath>

#include "base/check.h"
#include "ops/fixed_point.h"
#include "tenon/ops/matmul.h"
#include "tenon/ops/movement.h"

namespace tenon {
namespace {

using enum ops::BinaryFunction;

/// The steps of ops/fixed_point.h, as layers over int64. This kernel rounds at other places than
/// `ops::Lstm` does, and its cell state would drift from TFLite's there.
class FixedPoint {
 public:
  explicit FixedPoint(Lowering& lowering) : lowering_(lowering) {}

  /// Ties go upward.
  const Value* Shift(const Value* x, int bits) {
    return bits == 0 ? x
                     : lowering_.Binary(ShiftRight,
                                        lowering_.Binary(Add, x, std::ldexp(1, bits - 1)), bits);
  }

  const Value* ShiftAwayFromZero(const Value* x, int bits) {
    return Shift(lowering_.Binary(Add, x, lowering_.Binary(ShiftRight, x, 63)), bits);
  }

  const Value* Times(const Value* a, const Value* b) {
    return Shift(lowering_.Binary(Multiply, a, b), 15);
  }

  const Value* Saturate(const Value* x, int bits) {
    const double limit = std::ldexp(1, bits - 1);
    return lowering_.Binary(Minimum, lowering_.Binary(Maximum, x, -limit), limit - 1);
  }

  const Value* Scale(const Value* x, double factor) {
    const auto multiplier = fixed_point::Multiplier::Of(factor);
    x = Saturate(lowering_.Binary(ShiftLeft, x, multiplier.left), 32);
    return Shift(Shift(lowering_.Binary(Multiply, x, multiplier.fraction), 31), multiplier.right);
  }

  /// A negative index counts from the end, which is where a negative int16's bits put it.
  const Value* Tabulate(const fixed_point::Curve& curve) {
    Tensor table(TensorInfo{DataType::Int16, {1 << 16}});
    int32_t bits = 0;
    for (int16_t& entry : table.MutableView().AsMutable<int16_t>()) {
      entry = static_cast<int16_t>(curve(static_cast<int16_t>(bits++)));
    }
    return lowering_.AddConstant(Constant(table));
  }

  const Value* LookUp(const Value* table, const Value* x) {
    return lowering_.Cast(lowering_.Add(ops::Gather{}, {table, x}), DataType::Int64);
  }

 private:
  Lowering& lowering_;
};

}  // namespace

const Value* JoinGates(Lowering& lowering, Values gates) {
  if (!gates[0]->Info().quantization) {
    return lowering.Add(ops::Concat{}, gates);
  }
  std::vector<float> scales;
  for (const Value*& gate : gates) {
    const Quantization& quantization = gate->Info().quantization;
    RequireSupported(quantization.Count() == 1 && quantization.ZeroPoint() == 0,
                     "integer weights must have one scale and no zero point, not {}", quantization);
    RequireSupported(ShapeOf(gate).Rank() > 0 && ShapeOf(gate).IsKnown(),
                     "integer weights must have a known shape, not {}", ShapeOf(gate));
    scales.insert(scales.end(), ShapeOf(gate)[0], quantization.Scale());
    gate = lowering.Reinterpret(gate, {TypeOf(gate)});
  }
  const Value* joined = lowering.Add(ops::Concat{}, gates);
  return lowering.Reinterpret(joined,
                              {TypeOf(joined), {scales, std::vector<int32_t>(scales.size()), 0}});
}

const Value* SumExactly(Lowering& lowering, const Value* x, const Value* weights,
                        const Value* bias) {
  const Quantization& data = x->Info().quantization;
  const Quantization& rows = weights->Info().quantization;
  RequireSupported(data && rows, "integer data and weights must be quantized");
  const Value* sums =
      lowering.Add(ops::MatMul{.transpose_b = true}, {x, weights, bias}, Encoding{DataType::Int32});
  std::vector<float> scales(rows.Count());
  for (int64_t row = 0; row < rows.Count(); ++row) {
    scales[row] = rows.Scale(row) * data.Scale();
  }
  return lowering.Reinterpret(sums,
                              {DataType::Int32, {scales, std::vector<int32_t>(scales.size()), 2}});
}

// The gates' sums are Q3, and the cell state is Q4.
LstmStep StepByteLstm(Lowering& lowering, const Value* exact, float sum_scale, const Value* cell) {
  const Encoding state = cell->Info().GetEncoding();
  RequireSupported(state == Encoding{DataType::Int16, {0x1p-11F, 0}},
                   "the cell state must be int16 with the scale 2^-11, not {} with {}", state.type,
                   state.quantization);
  FixedPoint math(lowering);
  const Value* sigmoid = math.Tabulate(fixed_point::Curve::Sigmoid());
  const Value* tanh = math.Tabulate(fixed_point::Curve::Tanh(3));
  const Value* sums =
      math.Saturate(math.Scale(lowering.Cast(exact, DataType::Int64), 0x1p12 * sum_scale), 16);
  const Values gates = lowering.AddLayer(ops::Split{1, 4}, {sums});
  const Value* input = math.LookUp(sigmoid, gates[0]);
  const Value* added = math.ShiftAwayFromZero(math.Times(input, math.LookUp(tanh, gates[1])), 4);
  cell = lowering.Cast(cell, DataType::Int64);
  cell = math.Saturate(
      lowering.Binary(Add, added, math.Times(math.LookUp(sigmoid, gates[2]), cell)), 16);
  const Value* squashed = math.LookUp(tanh, math.Saturate(lowering.Binary(Multiply, cell, 2), 16));
  const Value* output = math.Times(math.LookUp(sigmoid, gates[3]), squashed);
  const Value* hidden =
      lowering.Binary(Add, math.Saturate(math.ShiftAwayFromZero(output, 8), 8), 128);
  return {lowering.Cast(hidden, DataType::UInt8),
          lowering.Reinterpret(lowering.Cast(cell, DataType::Int16), state),
          lowering.Cast(sums, DataType::Int16)};
}

}  // namespace tenon
