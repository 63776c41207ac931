#include "lowering/lstm_parts.h"

#include <cmath>

#include "base/check.h"
#include "ops/fixed_point.h"
#include "tenon/ops/matmul.h"
#include "tenon/ops/movement.h"

namespace tenon {
namespace {

using enum ops::BinaryFunction;

// The steps of ops/fixed_point.h, as layers over int64. This kernel rounds at other places than
// `ops::Lstm` does, and its cell state would drift from TFLite's there.

/// Ties go upward.
Term Shift(const Term& x, int bits) {
  return bits == 0 ? x : (x + std::ldexp(1, bits - 1)).Apply(ShiftRight, bits);
}

Term ShiftAwayFromZero(const Term& x, int bits) {
  return Shift(x + x.Apply(ShiftRight, 63), bits);
}

Term Times(const Term& a, const Term& b) {
  return Shift(a * b, 15);
}

Term Saturate(const Term& x, int bits) {
  const double limit = std::ldexp(1, bits - 1);
  return x.AtLeast(-limit).AtMost(limit - 1);
}

Term Scale(const Term& x, double factor) {
  const auto multiplier = fixed_point::Multiplier::Of(factor);
  const Term shifted = Saturate(x.Apply(ShiftLeft, multiplier.left), 32);
  return Shift(Shift(shifted * multiplier.fraction, 31), multiplier.right);
}

/// A negative index counts from the end, which is where a negative int16's bits put it.
Term Tabulate(Lowering& lowering, const fixed_point::Curve& curve) {
  Tensor table(TensorInfo{DataType::Int16, {1 << 16}});
  int32_t bits = 0;
  for (int16_t& entry : table.MutableView().AsMutable<int16_t>()) {
    entry = static_cast<int16_t>(curve(static_cast<int16_t>(bits++)));
  }
  return lowering.AddConstant(Constant(table));
}

Term LookUp(const Term& table, const Term& x) {
  return table.Gather(0, x).Cast(DataType::Int64);
}

}  // namespace

Term JoinGates(Terms gates) {
  Lowering& lowering = gates[0].Builder();
  if (!gates[0]->Info().quantization) {
    return lowering.Add(ops::Concat{}, gates);
  }
  std::vector<float> scales;
  for (Term& gate : gates) {
    const Quantization& quantization = gate->Info().quantization;
    RequireSupported(quantization.Count() == 1 && quantization.ZeroPoint() == 0,
                     "integer weights must have one scale and no zero point, not {}", quantization);
    RequireSupported(ShapeOf(gate).Rank() > 0 && ShapeOf(gate).IsKnown(),
                     "integer weights must have a known shape, not {}", ShapeOf(gate));
    scales.insert(scales.end(), ShapeOf(gate)[0], quantization.Scale());
    gate = gate.Plain();
  }
  const Term joined = lowering.Add(ops::Concat{}, gates);
  return joined.Reinterpret({joined.Type(), {scales, std::vector<int32_t>(scales.size()), 0}});
}

Term SumExactly(const Term& x, const Term& weights, const Term& bias) {
  const Quantization& data = x->Info().quantization;
  const Quantization& rows = weights->Info().quantization;
  RequireSupported(data && rows, "integer data and weights must be quantized");
  const Term sums = x.Builder().Add(ops::MatMul{.transpose_b = true}, {x, weights, bias},
                                    Encoding{DataType::Int32});
  std::vector<float> scales(rows.Count());
  for (int64_t row = 0; row < rows.Count(); ++row) {
    scales[row] = rows.Scale(row) * data.Scale();
  }
  return sums.Reinterpret({DataType::Int32, {scales, std::vector<int32_t>(scales.size()), 2}});
}

// The gates' sums are Q3, and the cell state is Q4.
LstmStep StepByteLstm(const Term& exact, float sum_scale, const Term& cell) {
  const Encoding state = cell->Info().GetEncoding();
  RequireSupported(state == Encoding{DataType::Int16, {0x1p-11F, 0}},
                   "the cell state must be int16 with the scale 2^-11, not {} with {}", state.type,
                   state.quantization);
  Lowering& lowering = exact.Builder();
  const Term sigmoid = Tabulate(lowering, fixed_point::Curve::Sigmoid());
  const Term tanh = Tabulate(lowering, fixed_point::Curve::Tanh(3));
  const Term sums = Saturate(Scale(exact.Cast(DataType::Int64), 0x1p12 * sum_scale), 16);
  const Terms gates = lowering.AddLayer(ops::Split{1, 4}, {sums});
  const Term added = ShiftAwayFromZero(Times(LookUp(sigmoid, gates[0]), LookUp(tanh, gates[1])), 4);
  const Term kept = Times(LookUp(sigmoid, gates[2]), cell.Cast(DataType::Int64));
  const Term next = Saturate(added + kept, 16);
  const Term output = Times(LookUp(sigmoid, gates[3]), LookUp(tanh, Saturate(next * 2, 16)));
  const Term hidden = Saturate(ShiftAwayFromZero(output, 8), 8) + 128;
  return {hidden.Cast(DataType::UInt8), next.Cast(DataType::Int16).Reinterpret(state),
          sums.Cast(DataType::Int16)};
}

}  // namespace tenon
