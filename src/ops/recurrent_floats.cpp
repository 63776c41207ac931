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

/// `count` elements of an input from `first`, or zeros if it was left out.
Vector Read(const Operands& inputs, int slot, int64_t first, int64_t count) {
  Vector values(count);
  if (inputs.Has(slot)) {
    const ElementReader reader(inputs[slot]);
    for (int64_t index = 0; index < count; ++index) {
      values[index] = reader.Real(first + index);
    }
  }
  return values;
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

/// One step of one sequence. `x` is its row of the data.
class Cell {
 public:
  Cell(const Operands& inputs, const Geometry& sizes)
      : inputs_(inputs),
        sizes_(sizes),
        weights_(Read(inputs, kWeights, 0, sizes.gates * sizes.units * sizes.hidden)),
        projection_(Read(inputs, kProjection, 0,
                         inputs.Has(kProjection) ? sizes.hidden * sizes.units : 0)) {}

  void Step(const ops::Rnn& rnn, const Vector& x, Vector& hidden) const {
    hidden = Activated(rnn.activation, Sum(0, x, hidden));
  }

  void Step(const ops::Gru& gru, const Vector& x, Vector& hidden) const {
    const Vector update = Activated(gru.gate, Plus(Sum(0, x, hidden), OfGate(kGruBias, 0)));
    const Vector reset = Activated(gru.gate, Plus(Sum(1, x, hidden), OfGate(kGruBias, 1)));
    const Vector product =
        Plus(Product(2, gru.reset_after ? hidden : Times(reset, hidden)), OfGate(kGruBias, 2));
    const Vector candidate = Activated(
        gru.candidate, Plus(Part(x, 2), gru.reset_after ? Times(reset, product) : product));
    hidden = Plus(Times(Complement(update), candidate), Times(update, hidden));
  }

  void Step(const ops::Lstm& lstm, const Vector& x, Vector& hidden, Vector& cell) const {
    const auto gate = [&](int index, int peephole) {
      Vector sums = Sum(index, x, hidden);
      if (inputs_.Has(kPeepholes)) {
        sums = Plus(sums, Times(OfGate(kPeepholes, peephole), cell));
      }
      return Activated(lstm.gate, Normalized(index, sums));
    };
    const int last = sizes_.gates - 1;
    Vector input = gate(0, 0);
    Vector forget = lstm.coupling == ops::GateCoupling::None ? gate(1, 1) : Complement(input);
    if (lstm.coupling == ops::GateCoupling::InputFromForget) {
      std::swap(input, forget);
    }
    const Vector candidate =
        Activated(lstm.candidate, Normalized(last - 1, Sum(last - 1, x, hidden)));
    cell = Bounded(lstm.cell_bounds, Plus(Times(forget, cell), Times(input, candidate)));
    Vector output = gate(last, last - 1);
    for (int64_t unit = 0; unit < sizes_.units; ++unit) {
      output[unit] *= Activate(lstm.output, cell[unit]);
    }
    hidden = inputs_.Has(kProjection) ? Bounded(lstm.projection_bounds, Projected(output)) : output;
  }

 private:
  static Vector Plus(Vector a, const Vector& b) {
    std::ranges::transform(a, b, a.begin(), std::plus());
    return a;
  }

  static Vector Times(Vector a, const Vector& b) {
    std::ranges::transform(a, b, a.begin(), std::multiplies());
    return a;
  }

  static Vector Complement(Vector gate) {
    for (double& value : gate) {
      value = 1 - value;
    }
    return gate;
  }

  static Vector Bounded(const ops::Clamp& bounds, Vector values) {
    for (double& value : values) {
      value = Clamped(value, bounds.lowest, bounds.highest);
    }
    return values;
  }

  Vector OfGate(int slot, int gate) const {
    return Read(inputs_, slot, gate * sizes_.units, sizes_.units);
  }

  Vector Part(const Vector& x, int gate) const {
    return {x.begin() + gate * sizes_.units, x.begin() + (gate + 1) * sizes_.units};
  }

  Vector Product(int gate, const Vector& hidden) const {
    Vector product(sizes_.units);
    for (int64_t unit = 0; unit < sizes_.units; ++unit) {
      product[unit] = RowTimes(weights_, gate * sizes_.units + unit, hidden);
    }
    return product;
  }

  Vector Sum(int gate, const Vector& x, const Vector& hidden) const {
    return Plus(Part(x, gate), Product(gate, hidden));
  }

  Vector Activated(const ops::GateActivation& activation, Vector sums) const {
    for (double& sum : sums) {
      sum = Activate(activation, Clamped(sum, -sizes_.recurrence.clip, sizes_.recurrence.clip));
    }
    return sums;
  }

  Vector Normalized(int gate, Vector sums) const {
    if (!inputs_.Has(kNormalization)) {
      return sums;
    }
    const auto count = static_cast<double>(sizes_.units);
    const double mean = std::accumulate(sums.begin(), sums.end(), 0.0) / count;
    for (double& sum : sums) {
      sum -= mean;
    }
    const double deviation = std::sqrt(RowTimes(sums, 0, sums) / count + kNormalizationEpsilon);
    for (double& sum : sums) {
      sum /= deviation;
    }
    return Plus(Times(sums, OfGate(kNormalization, gate)), OfGate(kNormalizationBias, gate));
  }

  Vector Projected(const Vector& output) const {
    Vector hidden = Read(inputs_, kProjectionBias, 0, sizes_.hidden);
    for (int64_t index = 0; index < sizes_.hidden; ++index) {
      hidden[index] += RowTimes(projection_, index, output);
    }
    return hidden;
  }

  const Operands& inputs_;
  const Geometry& sizes_;
  Vector weights_;
  Vector projection_;
};

}  // namespace

void EvaluateFloats(const Operator& op, const Operands& inputs,
                    std::span<const MutableTensorView> outputs) {
  const Geometry sizes = Resolve(op, inputs);
  const auto* lengths = OptionalValues<int32_t>(inputs, kLengths);
  sizes.CheckLengths(lengths);
  const Cell cell(inputs, sizes);
  const auto* lstm = op.If<ops::Lstm>();
  const int64_t width = sizes.gates * sizes.units;
  for (int64_t sequence = 0; sequence < sizes.batch; ++sequence) {
    Vector hidden = Read(inputs, kHidden, sequence * sizes.hidden, sizes.hidden);
    Vector memory = Read(inputs, kCell, sequence * sizes.units, lstm != nullptr ? sizes.units : 0);
    const int64_t length = sizes.Length(lengths, sequence);
    for (int64_t turn = 0; turn < length; ++turn) {
      const int64_t row = sizes.Row(sequence, turn, length);
      const Vector x = Read(inputs, kData, row * width, width);
      if (lstm != nullptr) {
        cell.Step(*lstm, x, hidden, memory);
      } else if (const auto* gru = op.If<ops::Gru>()) {
        cell.Step(*gru, x, hidden);
      } else {
        cell.Step(op.As<ops::Rnn>(), x, hidden);
      }
      Write(outputs[0], row, hidden);
    }
    for (int64_t turn = length; turn < sizes.steps; ++turn) {
      Write(outputs[0], sizes.Row(sequence, turn, length), Vector(sizes.hidden));
    }
    Write(outputs[1], sequence, hidden);
    if (lstm != nullptr) {
      Write(outputs[2], sequence, memory);
    }
  }
}

}  // namespace tenon::recurrent
