// The reference kernel of the recurrent operators for floats. It computes in double.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/interruption.h"
#include "base/memory_budget.h"
#include "ops/elements.h"
#include "ops/recurrent.h"
#include "ops/unary.h"

namespace tenon::recurrent {
namespace {

using Vector = BudgetedVector<double>;

double Activate(const ops::GateActivation& activation, double x) {
  using enum ops::GateFunction;
  const double alpha = activation.alpha;
  const double beta = activation.beta;
  switch (activation.function) {
    case Sigmoid:
      return 1 / (1 + std::exp(-x));
    case Tanh:
      return std::tanh(x);
    case Relu:
      return std::max(x, 0.0);
    case Affine:
      return alpha * x + beta;
    case Clamp:
      return Clamped(x, alpha, beta);
    case LeakyRelu:
      return x < 0 ? alpha * x : x;
    case ThresholdedRelu:
      return x <= alpha ? 0 : x;
    case ScaledTanh:
      return alpha * std::tanh(beta * x);
    case HardSigmoid:
      return Clamped(alpha * x + beta, 0, 1);
    case Elu:
      return x < 0 ? alpha * std::expm1(x) : x;
    case Softsign:
      return x / (1 + std::fabs(x));
    case Softplus:
      return std::max(x, 0.0) + std::log1p(std::exp(-std::fabs(x)));
  }
  return x;
}

/// What `function` gives for each index below `count`.
template <class Function>
Vector Tabulate(int64_t count, const Function& function) {
  Vector values(count);
  for (int64_t index = 0; index < count; ++index) {
    values[index] = function(index);
  }
  return values;
}

/// `count` elements of an input from `first`, or zeros if it was left out.
Vector Read(const Operands& inputs, int slot, int64_t first, int64_t count) {
  if (!inputs.Has(slot)) {
    return Vector(count);
  }
  const ElementReader reader(inputs[slot]);
  return Tabulate(count, [&](int64_t index) { return reader.Real(first + index); });
}

void Write(const MutableTensorView& output, int64_t row, const Vector& values) {
  const ElementWriter writer(output);
  for (int64_t index = 0; index < std::ssize(values); ++index) {
    writer.SetReal(row * std::ssize(values) + index, values[index]);
  }
}

double RowTimes(const Vector& matrix, int64_t row, const Vector& vector) {
  CountWork(32 + 4 * std::ssize(vector));
  return std::inner_product(vector.begin(), vector.end(), matrix.begin() + row * std::ssize(vector),
                            0.0);
}

/// Widens a range. With a NaN among the values, its lower bound is NaN.
void Cover(std::span<const double> values, ops::Clamp& range) {
  for (const double value : values) {
    const auto number = static_cast<float>(value);
    range.lowest = std::isnan(number) ? number : std::min(range.lowest, number);
    range.highest = std::max(range.highest, number);
  }
}

/// Leaves the numbers that a `DynamicLstm`'s bytes stand for. `range` is what else they must cover.
void Round(const ops::DynamicLstm& op, Vector& values, ops::Clamp range = {0, 0}) {
  Cover(values, range);
  const auto [scale, zero_point] =
      StateRounding::Covering(op.rounding, range.lowest, range.highest);
  for (double& value : values) {
    const double steps = std::nearbyint(static_cast<float>(value) / scale);
    value = Clamped(steps, -zero_point, UINT8_MAX - zero_point) * scale;
  }
}

/// One step of one sequence. `x` is its row of the data, which has all units of a gate together.
class Cell {
 public:
  Cell(const Operands& inputs, const Geometry& sizes, const ops::DynamicLstm* dynamic)
      : inputs_(inputs),
        sizes_(sizes),
        dynamic_(dynamic),
        units_(sizes.units),
        weights_(Read(inputs, kWeights, 0, sizes.gates * units_ * sizes.hidden)),
        projection_(
            Read(inputs, kProjection, 0, inputs.Has(kProjection) ? sizes.hidden * units_ : 0)) {}

  void Step(const ops::Rnn& rnn, const Vector& x, Vector& hidden) const {
    hidden = Tabulate(units_, [&](int64_t unit) {
      return Gate(rnn.activation, x[unit] + RowTimes(weights_, unit, hidden));
    });
  }

  void Step(const ops::Gru& gru, const Vector& x, Vector& hidden) const {
    const Vector bias = Read(inputs_, kGruBias, 0, 3 * units_);
    const auto gate = [&](int64_t row) {
      return Gate(gru.gate, x[row] + RowTimes(weights_, row, hidden) + bias[row]);
    };
    const Vector reset = Tabulate(units_, [&](int64_t unit) { return gate(units_ + unit); });
    const Vector kept = Tabulate(units_, [&](int64_t unit) {
      return gru.reset_after ? hidden[unit] : reset[unit] * hidden[unit];
    });
    hidden = Tabulate(units_, [&](int64_t unit) {
      const int64_t row = 2 * units_ + unit;
      const double product = RowTimes(weights_, row, kept) + bias[row];
      const double candidate =
          Gate(gru.candidate, x[row] + (gru.reset_after ? reset[unit] * product : product));
      const double update = gate(unit);
      return (1 - update) * candidate + update * hidden[unit];
    });
  }

  void Step(const ops::Lstm& lstm, const Vector& x, Vector& hidden, Vector& cell) const {
    // `peephole` is -1 for none.
    const auto sum_gate = [&](int gate, int peephole) {
      const bool peeps = peephole >= 0 && inputs_.Has(kPeepholes);
      const Vector peepholes = Read(inputs_, kPeepholes, peephole * units_, peeps ? units_ : 0);
      const auto sum_unit = [&](int64_t unit) {
        const int64_t row = gate * units_ + unit;
        const double sum = x[row] + RowTimes(weights_, row, hidden);
        return peeps ? sum + peepholes[unit] * cell[unit] : sum;
      };
      return Normalized(gate, Tabulate(units_, sum_unit));
    };
    const int last = sizes_.gates - 1;
    const bool is_coupled = lstm.coupling != ops::GateCoupling::None;
    const Vector first = sum_gate(0, 0);
    const Vector second = is_coupled ? Vector() : sum_gate(1, 1);
    const Vector candidates = sum_gate(last - 1, -1);
    for (int64_t unit = 0; unit < units_; ++unit) {
      double input = Gate(lstm.gate, first[unit]);
      double forget = is_coupled ? 1 - input : Gate(lstm.gate, second[unit]);
      if (lstm.coupling == ops::GateCoupling::InputFromForget) {
        std::swap(input, forget);
      }
      cell[unit] = Clamped(forget * cell[unit] + input * Gate(lstm.candidate, candidates[unit]),
                           lstm.cell_bounds.lowest, lstm.cell_bounds.highest);
    }
    const Vector sums = sum_gate(last, last - 1);
    const Vector output = Tabulate(units_, [&](int64_t unit) {
      return Gate(lstm.gate, sums[unit]) * Activate(lstm.output, cell[unit]);
    });
    hidden = inputs_.Has(kProjection) ? Projected(output, lstm.projection_bounds) : output;
  }

 private:
  double Gate(const ops::GateActivation& activation, double sum) const {
    return Activate(activation, Clamped(sum, -sizes_.recurrence.clip, sizes_.recurrence.clip));
  }

  Vector Normalized(int gate, Vector sums) const {
    if (!inputs_.Has(kNormalization)) {
      return sums;
    }
    const auto count = static_cast<double>(units_);
    const double mean = std::accumulate(sums.begin(), sums.end(), 0.0) / count;
    for (double& sum : sums) {
      sum -= mean;
    }
    const double deviation = std::sqrt(RowTimes(sums, 0, sums) / count + kNormalizationEpsilon);
    const Vector scales = Read(inputs_, kNormalization, gate * units_, units_);
    const Vector bias = Read(inputs_, kNormalizationBias, gate * units_, units_);
    return Tabulate(
        units_, [&](int64_t unit) { return sums[unit] / deviation * scales[unit] + bias[unit]; });
  }

  Vector Projected(Vector output, const ops::Clamp& bounds) const {
    if (dynamic_ != nullptr) {
      Round(*dynamic_, output);
    }
    const Vector bias = Read(inputs_, kProjectionBias, 0, sizes_.hidden);
    return Tabulate(sizes_.hidden, [&](int64_t row) {
      return Clamped(bias[row] + RowTimes(projection_, row, output), bounds.lowest, bounds.highest);
    });
  }

  const Operands& inputs_;
  const Geometry& sizes_;
  /// Null for the other operators.
  const ops::DynamicLstm* dynamic_;
  int64_t units_;
  Vector weights_;
  Vector projection_;
};

Vector RowOf(const Vector& matrix, int64_t row, int64_t length) {
  return Tabulate(length, [&](int64_t index) { return matrix[row * length + index]; });
}

}  // namespace

void EvaluateFloats(const Operator& op, const Operands& inputs,
                    std::span<const MutableTensorView> outputs) {
  const Geometry sizes = Resolve(op, inputs);
  const auto* lengths = OptionalValues<int32_t>(inputs, kLengths);
  sizes.CheckLengths(lengths);
  const auto* dynamic = op.If<ops::DynamicLstm>();
  const Cell cell(inputs, sizes, dynamic);
  const ops::Lstm* lstm = LstmOf(op);
  const int64_t width = sizes.gates * sizes.units;
  const int64_t cell_size = lstm != nullptr ? sizes.units : 0;
  const bool shares_range =
      dynamic != nullptr && dynamic->rounding == ops::DynamicLstm::Rounding::WholeBatch;
  Vector states = Read(inputs, kHidden, 0, sizes.batch * sizes.hidden);
  Vector memories = Read(inputs, kCell, 0, sizes.batch * cell_size);
  for (int64_t turn = 0; sizes.batch > 0 && turn < sizes.steps; ++turn) {
    ops::Clamp range{0, 0};
    for (int64_t sequence = 0; shares_range && sequence < sizes.batch; ++sequence) {
      if (turn <= sizes.Length(lengths, sequence)) {
        Cover(std::span(states).subspan(sequence * sizes.hidden, sizes.hidden), range);
      }
    }
    for (int64_t sequence = 0; sequence < sizes.batch; ++sequence) {
      const int64_t length = sizes.Length(lengths, sequence);
      const int64_t row = sizes.Row(sequence, turn, length);
      if (turn >= length) {
        Write(outputs[0], row, Vector(sizes.hidden));
        continue;
      }
      const Vector x = Read(inputs, kData, row * width, width);
      Vector hidden = RowOf(states, sequence, sizes.hidden);
      Vector memory = RowOf(memories, sequence, cell_size);
      if (dynamic != nullptr) {
        Round(*dynamic, hidden, range);
      }
      if (lstm != nullptr) {
        cell.Step(*lstm, x, hidden, memory);
      } else if (const auto* gru = op.If<ops::Gru>()) {
        cell.Step(*gru, x, hidden);
      } else {
        cell.Step(op.As<ops::Rnn>(), x, hidden);
      }
      Write(outputs[0], row, hidden);
      std::ranges::copy(hidden, states.begin() + sequence * sizes.hidden);
      std::ranges::copy(memory, memories.begin() + sequence * cell_size);
    }
  }
  Write(outputs[1], 0, states);
  if (lstm != nullptr) {
    Write(outputs[2], 0, memories);
  }
}

}  // namespace tenon::recurrent
