// The cells of recurrent layers, each one pass over its units, and the integer LSTM's product.
#pragma once

#include "cpu/kernels/products/recurrent_table.h"
#include "cpu/kernels/rows/byte_rows.h"
#include "cpu/kernels/stops.h"
#include "cpu/kernels/vector_math.h"

namespace tenon::cpu::TENON_ISA {

[[gnu::noinline]] inline Floats ApplyRareGate(const ops::GateActivation& activation, Floats x) {
  using Function = ops::GateFunction;
  const Floats alpha = Splat(activation.alpha);
  const Floats beta = Splat(activation.beta);
  switch (activation.function) {
    case Function::Sigmoid:
      return Sigmoid(x);
    case Function::Tanh:
      return Tanh(x);
    case Function::Relu:
      return Max(Floats{}, x);
    case Function::Affine:
      return MultiplyAdd(x, alpha, beta);
    case Function::Clamp:
      return Clamp(x, alpha, beta);
    case Function::LeakyRelu:
      return Slope(x, alpha);
    case Function::ThresholdedRelu:
      return x <= alpha ? Floats{} : x;
    case Function::ScaledTanh:
      return alpha * Tanh(beta * x);
    case Function::HardSigmoid:
      return HardSigmoid(x, alpha, beta);
    case Function::Elu:
      return x < 0.0F ? alpha * (NormalExp(x) - 1.0F) : x;
    case Function::Softsign:
      return x / (1.0F + Abs(x));
    case Function::Softplus:
      return Max(Floats{}, x) + Log(1.0F + NormalExp(-Abs(x)));
  }
  return x;
}

/// These two have their usual function in line, and call for any other.
[[gnu::always_inline]] inline Floats SigmoidOr(const ops::GateActivation& activation, Floats x) {
  const bool is_usual = activation.function == ops::GateFunction::Sigmoid;
  return __builtin_expect(is_usual, true) ? Sigmoid(x) : ApplyRareGate(activation, x);
}

[[gnu::always_inline]] inline Floats TanhOr(const ops::GateActivation& activation, Floats x) {
  const bool is_usual = activation.function == ops::GateFunction::Tanh;
  return __builtin_expect(is_usual, true) ? Tanh(x) : ApplyRareGate(activation, x);
}

/// One vector of units in a step.
struct Units {
  [[gnu::always_inline]] Floats Read(const float* gates, int gate = 0) const {
    return LoadUpTo(gates + gate * cell.units + first, cell.units - first);
  }
  [[gnu::always_inline]] void Write(float* gates, Floats values, int gate = 0) const {
    StoreUpTo(gates + gate * cell.units + first, values, cell.units - first);
  }
  [[gnu::always_inline]] Floats Sum(int gate) const {
    return MultiplyAdd(Read(row.sums, gate), Splat(cell.sum_scale), Read(row.x, gate));
  }
  [[gnu::always_inline]] Floats Clip(Floats sum) const {
    return Clamp(sum, Splat(-cell.clip), Splat(cell.clip));
  }
  [[gnu::always_inline]] Floats Gate(Floats sum) const { return SigmoidOr(cell.gate, Clip(sum)); }
  [[gnu::always_inline]] Floats Candidate(Floats sum) const {
    return TanhOr(cell.candidate, Clip(sum));
  }
  /// With row `peephole` of the peepholes, if there are any and it is not -1.
  [[gnu::always_inline]] Floats WatchfulSum(int gate, int peephole, Floats state) const {
    return cell.peepholes == nullptr || peephole < 0
               ? Sum(gate)
               : MultiplyAdd(Read(cell.peepholes, peephole), state, Sum(gate));
  }

  bool IsLeft() const { return first < cell.units; }
  void Next() { first += kLanes; }

  const FloatCell& cell;
  const CellRow& row;
  int64_t first = 0;
};

inline void StepRnn(const FloatCell& cell, const CellRow& row) {
  for (Units at{cell, row}; at.IsLeft(); at.Next()) {
    at.Write(row.output, TanhOr(cell.gate, at.Clip(at.Sum(0))));
  }
}

inline void ResetGru(const FloatCell& cell, const CellRow& row) {
  for (Units at{cell, row}; at.IsLeft(); at.Next()) {
    at.Write(row.output, at.Gate(at.Sum(1)) * at.Read(row.state));
  }
}

inline void StepGru(const FloatCell& cell, const CellRow& row) {
  for (Units at{cell, row}; at.IsLeft(); at.Next()) {
    const Floats update = at.Gate(at.Sum(0));
    const Floats sum =
        cell.reset_after ? MultiplyAdd(at.Gate(at.Sum(1)), at.Read(row.sums, 2), at.Read(row.x, 2))
                         : at.Sum(2);
    at.Write(row.output,
             MultiplyAdd(update, at.Read(row.state), (1.0F - update) * at.Candidate(sum)));
  }
}

inline float MeanOfLanes(Floats totals, int64_t count) {
  float total = 0;
  for (int lane = 0; lane < kLanes; ++lane) {
    total += totals[lane];
  }
  return total / static_cast<float>(count);
}

/// Replaces the gate's part of `row.sums` with its whole sum, normalized.
inline void NormalizeGate(const FloatCell& cell, const CellRow& row, int gate, int peephole) {
  constexpr float kEpsilon = 1e-8F;
  Floats total{};
  for (Units at{cell, row}; at.IsLeft(); at.Next()) {
    const Floats sum = at.WatchfulSum(gate, peephole, at.Read(row.state));
    at.Write(row.sums, sum, gate);
    total += sum;
  }
  const float mean = MeanOfLanes(total, cell.units);
  Floats squares{};
  for (Units at{cell, row}; at.IsLeft(); at.Next()) {
    const Floats gap = KeepFirst(at.Read(row.sums, gate) - mean, cell.units - at.first, Floats{});
    squares = MultiplyAdd(gap, gap, squares);
  }
  const Floats factor = 1.0F / SquareRoot(Splat(MeanOfLanes(squares, cell.units) + kEpsilon));
  for (Units at{cell, row}; at.IsLeft(); at.Next()) {
    const Floats normalized = (at.Read(row.sums, gate) - mean) * factor;
    const Floats bias =
        cell.normalization_bias != nullptr ? at.Read(cell.normalization_bias, gate) : Floats{};
    at.Write(row.sums, MultiplyAdd(normalized, at.Read(cell.normalization, gate), bias), gate);
  }
}

/// Normalization needs all of a gate's sums first, and those of the output gate need the new cell
/// state, so it takes more passes.
template <bool kNormalizes>
void StepLstmUnits(const FloatCell& cell, const CellRow& row) {
  const bool is_coupled = cell.coupling != ops::GateCoupling::None;
  const int last = is_coupled ? 2 : 3;
  for (int gate = 0; kNormalizes && gate < last; ++gate) {
    NormalizeGate(cell, row, gate, gate == last - 1 ? -1 : gate);
  }
  for (Units at{cell, row}; at.IsLeft(); at.Next()) {
    const auto sum = [&](int gate, int peephole, Floats state) __attribute__((always_inline)) {
      return kNormalizes ? at.Read(row.sums, gate) : at.WatchfulSum(gate, peephole, state);
    };
    const Floats before = at.Read(row.state);
    const Floats first = at.Gate(sum(0, 0, before));
    const Floats second = is_coupled ? 1.0F - first : at.Gate(sum(1, 1, before));
    const Floats candidate = at.Candidate(sum(last - 1, -1, before));
    const Floats mixed = cell.coupling == ops::GateCoupling::InputFromForget
                             ? MultiplyAdd(first, before, second * candidate)
                             : MultiplyAdd(second, before, first * candidate);
    const Floats after =
        Clamp(mixed, Splat(cell.cell_bounds.lowest), Splat(cell.cell_bounds.highest));
    at.Write(row.state, after);
    if constexpr (!kNormalizes) {
      at.Write(row.output, at.Gate(sum(last, last - 1, after)) * TanhOr(cell.output, after));
    }
  }
  if constexpr (kNormalizes) {
    NormalizeGate(cell, row, last, last - 1);
    for (Units at{cell, row}; at.IsLeft(); at.Next()) {
      at.Write(row.output,
               at.Gate(at.Read(row.sums, last)) * TanhOr(cell.output, at.Read(row.state)));
    }
  }
}

inline void StepLstm(const FloatCell& cell, const CellRow& row) {
  (cell.normalization != nullptr ? StepLstmUnits<true> : StepLstmUnits<false>)(cell, row);
}

/// Panels are [pairs][kPanelWidth][2] bytes, each a weight plus this, as `Widen` takes unsigned
/// ones.
inline constexpr int32_t kRecurrentByteOffset = 128;

inline size_t RecurrentPackedBytes(int64_t columns, int64_t depth) {
  return DivideRoundingUp(columns, kPanelWidth) * DivideRoundingUp(depth, 2) * 2 * kPanelWidth;
}

inline void PackRecurrentBytes(const int8_t* weights, int64_t columns, int64_t depth,
                               std::byte* packed) {
  std::memset(packed, 0, RecurrentPackedBytes(columns, depth));
  for (int64_t column = 0; column < columns; ++column, weights += depth) {
    AllowStopAtPart(column, depth);
    std::byte* lane =
        packed + column / kPanelWidth * RecurrentPackedBytes(1, depth) + column % kPanelWidth * 2;
    for (int64_t k = 0; k < depth; ++k) {
      lane[k / 2 * 2 * kPanelWidth + k % 2] =
          static_cast<std::byte>(weights[k] + kRecurrentByteOffset);
    }
  }
}

inline void MultiplyRecurrentBytes(const ByteProduct& product) {
  int32_t total = 0;
  for (int64_t k = 0; k < product.depth; ++k) {
    product.scratch[k] = static_cast<int16_t>(product.vector[k] - product.zero_point);
    total += product.scratch[k];
  }
  product.scratch[product.depth] = 0;
  const int64_t pairs = DivideRoundingUp(product.depth, 2);
  const Ints start = SplatInts(-kRecurrentByteOffset * total);
  const std::byte* weights = product.weights + product.first_column * 2 * pairs;
  for (int64_t column = product.first_column; column < product.end_column; column += kPanelWidth) {
    Halves<Ints> sums{start, start};
    for (int64_t pair = 0; pair < pairs; ++pair, weights += 2 * kPanelWidth) {
      const Ints input = SplatInts(Load<int32_t>(product.scratch + 2 * pair));
      const auto low = reinterpret_cast<Ints>(Widen(Load<Bytes>(weights)));
      const auto high = reinterpret_cast<Ints>(Widen(Load<Bytes>(weights + kPanelWidth)));
      sums = {AddPairProducts(sums.low, input, low), AddPairProducts(sums.high, input, high)};
    }
    StoreHalves(product.sums + column, sums, product.end_column - column);
  }
}

inline constexpr RecurrentKernels kRecurrentKernels{StepRnn,
                                                    ResetGru,
                                                    StepGru,
                                                    StepLstm,
                                                    RecurrentPackedBytes,
                                                    PackRecurrentBytes,
                                                    MultiplyRecurrentBytes};

}  // namespace tenon::cpu::TENON_ISA
