#include "tenon/ops/linear_algebra.h"

#include <algorithm>
#include <cmath>

#include "base/interruption.h"
#include "base/memory_budget.h"
#include "ops/axes.h"
#include "ops/elements.h"
#include "ops/validation.h"

namespace tenon {
namespace {

using Outputs = std::span<const MutableTensorView>;

std::vector<TensorInfo> InferDeterminant(const Operator& /*op*/, const Operands& inputs) {
  const TensorInfo& data = inputs[0].Info();
  RequireFloats(data);
  if (!data.shape.HasRank()) {
    return {data};
  }
  const int rank = data.shape.Rank();
  Require(rank >= 2 && MayBeEqual(data.shape[rank - 2], data.shape[rank - 1]),
          "the data {} is not square matrices", data.shape);
  return {WithShape(data, Shape(std::span(data.shape.begin(), data.shape.end() - 2)))};
}

/// By Gaussian elimination with partial pivoting, which overwrites the matrix.
double Eliminate(BudgetedVector<double>& matrix, int64_t size) {
  const auto row = [&](int64_t index) { return matrix.data() + index * size; };
  double determinant = 1;
  const WorkMeter meter;
  for (int64_t column = 0; column < size; ++column) {
    int64_t pivot = column;
    meter.Count(8 * (size - column));
    for (int64_t below = column + 1; below < size; ++below) {
      const double candidate = std::fabs(row(below)[column]);
      pivot = candidate > std::fabs(row(pivot)[column]) || std::isnan(candidate) ? below : pivot;
    }
    if (pivot != column) {
      std::swap_ranges(row(pivot), row(pivot + 1), row(column));
      determinant = -determinant;
    }
    const double diagonal = row(column)[column];
    determinant *= diagonal;
    for (int64_t below = column + 1; below < size && diagonal != 0; ++below) {
      const double factor = row(below)[column] / diagonal;
      meter.Count(size - column);
      for (int64_t right = column + 1; right < size; ++right) {
        row(below)[right] -= factor * row(column)[right];
      }
    }
  }
  return determinant;
}

void EvaluateDeterminant(const Operator& /*op*/, const Operands& inputs, Outputs outputs) {
  const Shape& shape = inputs[0].GetShape();
  const int64_t size = shape[shape.Rank() - 1];
  const ElementReader reader(inputs[0]);
  const ElementWriter writer(outputs[0]);
  BudgetedVector<double> matrix(size * size);
  int64_t read = 0;
  for (int64_t index = 0; index < outputs[0].GetShape().ElementCount(); ++index) {
    std::ranges::generate(matrix, [&] { return reader.Real(read++); });
    writer.SetReal(index, Eliminate(matrix, size));
  }
}

enum AttentionInput { Queries, Keys, Values, FirstState, Decay, Rate };

bool MayDivide(int64_t part, int64_t whole) {
  return part == Shape::kUnknown || whole == Shape::kUnknown || (part > 0 && whole % part == 0);
}

/// Throws unless an optional input fits `wanted`, or with `may_share` has 1 on its last axis.
void CheckOptional(const Operands& inputs, int slot, Shape wanted, bool may_share,
                   std::string_view what) {
  if (!inputs.Has(slot)) {
    return;
  }
  const Shape shape = ShapeOfRank(inputs[slot], wanted.Rank(), what);
  const int last = wanted.Rank() - 1;
  wanted[last] = may_share && shape[last] == 1 ? 1 : wanted[last];
  Require(std::ranges::equal(shape, wanted, MayBeEqual), "{} is {}, and must be {}", what, shape,
          wanted);
}

std::vector<TensorInfo> InferLinearAttention(const Operator& op, const Operands& inputs) {
  for (int slot = 0; slot < inputs.Count(); ++slot) {
    if (inputs.Has(slot)) {
      Require(inputs[slot].Type() == DataType::Float32, "input {} must be float32, not {}", slot,
              inputs[slot].Type());
    }
  }
  const Shape q = ShapeOfRank(inputs[Queries], 4, "the queries");
  const Shape k = ShapeOfRank(inputs[Keys], 4, "the keys");
  const Shape v = ShapeOfRank(inputs[Values], 4, "the values");
  const auto is_shared = [&](int axis) {
    return MayBeEqual(q[axis], k[axis]) && MayBeEqual(q[axis], v[axis]);
  };
  Require(is_shared(0) && is_shared(1) && MayBeEqual(q[3], k[3]) && MayDivide(k[2], v[2]) &&
              MayDivide(std::min(q[2], v[2]), std::max(q[2], v[2])),
          "the queries {}, the keys {} and the values {} do not go together", q, k, v);
  const Shape state{q[0], v[2], q[3], v[3]};
  CheckOptional(inputs, FirstState, state, false, "the first state");
  CheckOptional(inputs, Decay, {q[0], q[1], v[2], q[3]}, true, "the decay");
  CheckOptional(inputs, Rate, {q[0], q[1], v[2]}, true, "the rate");
  const int64_t heads = std::min(q[2], v[2]) < 0 ? Shape::kUnknown : std::max(q[2], v[2]);
  std::vector<TensorInfo> outputs = {{DataType::Float32, {q[0], q[1], heads, v[3]}},
                                     {DataType::Float32, state}};
  if (op.As<ops::LinearAttention>().all_states) {
    outputs.push_back({DataType::Float32, {q[0], q[1], v[2], q[3], v[3]}});
  }
  return outputs;
}

/// The vector that `head`, one of `heads`, reads at a step of a [B, T, H, size] input.
std::span<const float> HeadVector(const TensorView& input, int64_t step, int64_t head,
                                  int64_t heads) {
  const Shape& shape = input.GetShape();
  const int64_t size = shape.Rank() == 4 ? shape[3] : 1;
  return input.As<float>().subspan((step * shape[2] + head / (heads / shape[2])) * size, size);
}

/// The transpose of `state` times `vector`.
void Project(std::span<const float> state, std::span<const float> vector, std::span<float> result) {
  std::ranges::fill(result, 0);
  CountWork(50 + std::ssize(state));
  for (size_t row = 0; row < vector.size(); ++row) {
    for (size_t column = 0; column < result.size(); ++column) {
      result[column] += vector[row] * state[row * result.size() + column];
    }
  }
}

/// One step of one value head. `step` counts through the batch too, and `update` is scratch.
void UpdateState(const Operands& inputs, int64_t step, int64_t head, std::span<float> state,
                 std::span<float> update) {
  const auto read = [&](int slot) {
    return HeadVector(inputs[slot], step, head, inputs[Values].GetShape()[2]);
  };
  const std::span<const float> key = read(Keys);
  const std::span<const float> value = read(Values);
  if (inputs.Has(Decay)) {
    const std::span<const float> decay = read(Decay);
    for (size_t row = 0; row < key.size(); ++row) {
      const float factor = std::exp(decay[row % decay.size()]);
      for (float& element : state.subspan(row * value.size(), value.size())) {
        element *= factor;
      }
    }
  }
  if (inputs.Has(Rate)) {
    const float rate = read(Rate)[0];
    Project(state, key, update);
    for (size_t column = 0; column < value.size(); ++column) {
      update[column] = rate * (value[column] - update[column]);
    }
  } else {
    std::ranges::copy(value, update.begin());
  }
  for (size_t row = 0; row < key.size(); ++row) {
    for (size_t column = 0; column < value.size(); ++column) {
      state[row * value.size() + column] += key[row] * update[column];
    }
  }
}

void EvaluateLinearAttention(const Operator& /*op*/, const Operands& inputs, Outputs outputs) {
  const Shape& v = inputs[Values].GetShape();
  const int64_t heads = outputs[0].GetShape()[2];
  const int64_t readers = heads / v[2];
  const int64_t area = inputs[Keys].GetShape()[3] * v[3];
  const std::span<float> results = outputs[0].AsMutable<float>();
  const std::span<float> states = outputs[1].AsMutable<float>();
  if (inputs.Has(FirstState)) {
    std::ranges::copy(inputs[FirstState].As<float>(), states.begin());
  } else {
    std::ranges::fill(states, 0);
  }
  BudgetedVector<float> update(v[3]);
  for (int64_t step = 0; step < v[0] * v[1]; ++step) {
    for (int64_t head = 0; head < v[2]; ++head) {
      const std::span<float> state = states.subspan((step / v[1] * v[2] + head) * area, area);
      UpdateState(inputs, step, head, state, update);
      for (int64_t reader = head * readers; reader < (head + 1) * readers; ++reader) {
        Project(state, HeadVector(inputs[Queries], step, reader, heads),
                results.subspan((step * heads + reader) * v[3], v[3]));
      }
      if (outputs.size() > 2) {
        std::ranges::copy(state,
                          outputs[2].AsMutable<float>().begin() + (step * v[2] + head) * area);
      }
    }
  }
}

}  // namespace

const OperatorDefinition& ops::Determinant::Definition() {
  static constexpr OperatorDefinition kDefinition{
      .name = "Determinant", .infer = InferDeterminant, .evaluate = EvaluateDeterminant};
  return kDefinition;
}

const OperatorDefinition& ops::LinearAttention::Definition() {
  static constexpr OperatorDefinition kDefinition{.name = "LinearAttention",
                                                  .required_inputs = 3,
                                                  .max_inputs = 6,
                                                  .infer = InferLinearAttention,
                                                  .evaluate = EvaluateLinearAttention};
  return kDefinition;
}

}  // namespace tenon
