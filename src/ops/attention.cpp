#include "ops/attention.h"

#include <cmath>
#include <limits>

#include "base/memory_budget.h"
#include "ops/axes.h"
#include "ops/broadcast.h"
#include "ops/elements.h"
#include "ops/strided_walk.h"
#include "ops/validation.h"

namespace tenon {
namespace {

using ops::Attention;

constexpr float kFloatInfinity = std::numeric_limits<float>::infinity();

/// `shape` transposed. Its last axis may move by `leeway` places.
Shape Ordered(const Shape& shape, const std::vector<int>& order, int leeway) {
  const int rank = shape.Rank();
  Require(std::ssize(order) == rank, "an order has {} axes, and not {}", order.size(), rank);
  AxisList axes;
  Shape ordered;
  for (const int axis : order) {
    Require(axis >= 0 && (axis != rank - 1 || ordered.Rank() >= axis - leeway),
            "an order has axis {} out of its place", axis);
    axes.Append(axis, rank);
    ordered.Append(shape[axis]);
  }
  return ordered;
}

/// The shape that the masks give to `scores`.
Shape Masked(const Attention& op, const Operands& inputs, Shape scores) {
  const int last = scores.Rank() - 1;
  for (const int slot : {Attention::kBias, Attention::kCondition}) {
    if (!inputs.Has(slot)) {
      continue;
    }
    const TensorInfo& info = inputs[slot].Info();
    const DataType type = slot == Attention::kBias ? DataType::Float32 : DataType::Bool;
    Require(info.type == type && info.shape.Rank() <= scores.Rank(),
            "the mask {} does not go with the scores {}", info, scores);
    Shape mask = info.shape.HasRank() ? info.shape : Shape::OfRank(scores.Rank());
    if (op.pads_masks && mask.Rank() > 0) {
      const int64_t length = std::exchange(mask[mask.Rank() - 1], 1);
      Require(scores[last] == Shape::kUnknown || length <= scores[last],
              "the mask {} is longer than the {} keys", info.shape, scores[last]);
    }
    scores = BroadcastShapes(scores, mask);
  }
  return scores;
}

/// The result's, before its transposition.
Shape ResultShape(const Attention& op, const Operands& inputs) {
  const int rank = static_cast<int>(op.query_order.size());
  Require(rank >= (op.groups_heads ? 3 : 2), "a rank of {} is too low", rank);
  const int last = rank - 1;
  const auto read = [&](int slot, const std::vector<int>& order, std::string_view what) {
    Require(inputs[slot].Type() == DataType::Float32, "{} must be float32", what);
    return Ordered(ShapeOfRank(inputs[slot], rank, what), order, slot == 0 ? 0 : 1);
  };
  Shape queries = read(0, op.query_order, "the queries");
  Shape keys = read(1, op.key_order, "the keys");
  Shape values = read(2, op.value_order, "the values");
  Require(MayBeEqual(queries[last], keys[last - 1]),
          "the queries have {} elements, and the keys {}", queries[last], keys[last - 1]);
  if (op.groups_heads) {
    const int64_t heads = queries[last - 2];
    const int64_t groups = std::exchange(keys[last - 2], 1);
    Require(MayBeEqual(groups, std::exchange(values[last - 2], 1)),
            "the keys and the values have different numbers of heads");
    Require(MayBeEqual(heads, groups) || (groups > 0 && heads % groups == 0),
            "{} heads do not divide into {} equal parts", heads, groups);
  }
  queries[last] = keys[last - 1] = 1;
  Shape scores = Masked(op, inputs, BroadcastShapes(queries, keys));
  Require(MayBeEqual(scores[last], values[last - 1]), "there are {} keys and {} values",
          scores[last], values[last - 1]);
  scores[last] = values[last - 1] = 1;
  return BroadcastShapes(scores, values);
}

std::vector<TensorInfo> InferAttention(const Operator& op, const Operands& inputs) {
  const auto& attention = op.As<Attention>();
  const Shape result = ResultShape(attention, inputs);
  if (inputs.Has(Attention::kLengths)) {
    const TensorView& lengths = inputs[Attention::kLengths];
    Require(result.Rank() == 4 && lengths.Type() == DataType::Int64,
            "valid lengths must be int64, and for inputs of rank 4");
    IntegerList(lengths, "the valid lengths").RequireLength(result[0]);
  }
  if (inputs.Has(Attention::kNewKeys)) {
    const TensorView& count = inputs[Attention::kNewKeys];
    Require(count.Type() == DataType::Int64, "the number of new keys must be int64");
    OneSize(count, "the number of new keys");
  }
  return {{DataType::Float32, Ordered(result, attention.result_order, 0)}};
}

/// An input as a matrix for each of the result's.
class Matrices {
 public:
  /// Without an order, the input lines up with the result's last axes.
  Matrices(const TensorView& input, const Shape& result, const std::vector<int>& order = {})
      : elements_(input), last_(result.Rank() - 1) {
    const Shape& shape = input.GetShape();
    const Strides strides = BroadcastStrides(shape, result);
    for (int axis = 0; axis <= last_; ++axis) {
      strides_[axis] = strides[order.empty() ? axis : order[axis]];
    }
    if (!order.empty() && last_ >= 2) {
      group_ = result[last_ - 2] / shape[order[last_ - 2]];
    }
  }

  /// Goes to the matrix for the one that `walk` is in.
  void Follow(const StridedWalk& walk) {
    first_ = 0;
    for (int axis = 0; axis < last_ - 1; ++axis) {
      first_ += walk.Position(axis) / (axis == last_ - 2 ? group_ : 1) * strides_[axis];
    }
  }

  double At(int64_t row, int64_t column) const {
    return elements_.Stored(first_ + row * strides_[last_ - 1] + column * strides_[last_]);
  }

 private:
  ElementReader elements_;
  int last_;
  Strides strides_{};
  int64_t group_ = 1;
  int64_t first_ = 0;
};

/// Rounds to float32 wherever the separate layers would, since a large bias absorbs a score.
class Evaluation {
 public:
  Evaluation(const Attention& op, const Operands& inputs)
      : op_(op),
        inputs_(inputs),
        shape_(ResultShape(op, inputs)),
        last_(shape_.Rank() - 1),
        queries_(inputs[0], shape_, op.query_order),
        keys_(inputs[1], shape_, op.key_order),
        values_(inputs[2], shape_, op.value_order),
        depth_(inputs[0].GetShape()[last_]),
        key_count_(inputs[2].GetShape()[op.value_order[last_ - 1]]),
        covered_(key_count_) {
    for (const int slot : {Attention::kBias, Attention::kCondition}) {
      if (inputs.Has(slot)) {
        (slot == Attention::kBias ? bias_ : condition_).emplace(inputs[slot], shape_);
        covered_ = KeysCovered(op, inputs[slot].GetShape(), covered_);
      }
    }
  }

  void Run(const MutableTensorView& output) {
    const Strides dense = DenseStrides(output.GetShape());
    Strides strides{};
    for (int axis = 0; axis < last_; ++axis) {
      strides[op_.result_order[axis]] = dense[axis];
    }
    const Shape rows(std::span(shape_.begin(), last_));
    const ElementWriter result(output);
    StridedWalk walk(rows, strides);
    for (int64_t left = rows.ElementCount(); left > 0; --left, walk.Next()) {
      Follow(walk);
      const int64_t query = walk.Position(last_ - 1);
      Weigh(query, VisibleIn(walk.Position(0)).Count(query));
      for (int64_t column = 0; column < shape_[last_]; ++column) {
        double sum = 0;
        for (int64_t key = 0; key < std::ssize(weights_); ++key) {
          sum += weights_[key] * values_.At(key, column);
        }
        result.SetReal(walk.Offset() + column, sum);
      }
    }
  }

 private:
  void Follow(const StridedWalk& walk) {
    for (Matrices* input : {&queries_, &keys_, &values_, bias_ ? &*bias_ : nullptr,
                            condition_ ? &*condition_ : nullptr}) {
      if (input != nullptr) {
        input->Follow(walk);
      }
    }
  }

  VisibleKeys VisibleIn(int64_t batch) const {
    const auto integer = [&](int slot, int64_t index) {
      return inputs_.Has(slot) ? std::optional(ElementReader(inputs_[slot]).Integer(index))
                               : std::nullopt;
    };
    return {op_, covered_, integer(Attention::kLengths, batch).value_or(key_count_),
            integer(Attention::kNewKeys, 0)};
  }

  float Product(int64_t query, int64_t key) const {
    double sum = 0;
    for (int64_t k = 0; k < depth_; ++k) {
      sum += queries_.At(query, k) * keys_.At(k, key);
    }
    sum *= op_.scale;
    return static_cast<float>(op_.soft_cap != 0 ? op_.soft_cap * std::tanh(sum / op_.soft_cap)
                                                : sum);
  }

  /// Sets the weights of the first `count` keys, or of none if they are all to be zero.
  void Weigh(int64_t query, int64_t count) {
    weights_.resize(count);
    bool are_masked = true;
    double peak = -kFloatInfinity;
    for (int64_t key = 0; key < count; ++key) {
      const bool fills = condition_ && (condition_->At(query, key) != 0) == op_.fills_where;
      const float bias = bias_ ? static_cast<float>(bias_->At(query, key)) : 0;
      are_masked =
          are_masked && (bias == -kFloatInfinity || (fills && op_.fill == -kFloatInfinity));
      weights_[key] = (fills ? op_.fill : Product(query, key)) + bias;
      peak = std::max(peak, weights_[key]);
    }
    double total = 0;
    for (double& weight : weights_) {
      weight = std::exp(weight - peak);
      total += weight;
    }
    if ((op_.zeroes_masked && are_masked) || (op_.zeroes_nan && std::isnan(total))) {
      weights_.clear();
    }
    for (double& weight : weights_) {
      weight /= total;
    }
  }

  const Attention& op_;
  const Operands& inputs_;
  Shape shape_;
  int last_;
  Matrices queries_;
  Matrices keys_;
  Matrices values_;
  std::optional<Matrices> bias_;
  std::optional<Matrices> condition_;
  int64_t depth_;
  int64_t key_count_;
  int64_t covered_;
  BudgetedVector<double> weights_;
};

void EvaluateAttention(const Operator& op, const Operands& inputs,
                       std::span<const MutableTensorView> outputs) {
  Evaluation(op.As<Attention>(), inputs).Run(outputs[0]);
}

/// Causality and lengths are not taken off.
int64_t CountAttention(const Operator& op, const Operands& inputs,
                       std::span<const TensorInfo> outputs) {
  const auto& attention = op.As<Attention>();
  const int last = outputs[0].shape.Rank() - 1;
  const int64_t depth = inputs[0].GetShape()[attention.query_order[last]];
  const int64_t keys = inputs[2].GetShape()[attention.value_order[last - 1]];
  const int64_t width = inputs[2].GetShape()[attention.value_order[last]];
  return width == 0 ? 0 : 2 * outputs[0].shape.ElementCount() / width * keys * (depth + width);
}

}  // namespace

const OperatorDefinition& ops::Attention::Definition() {
  static constexpr OperatorDefinition kDefinition{.name = "Attention",
                                                  .required_inputs = 3,
                                                  .max_inputs = kNewKeys + 1,
                                                  .shape_operands = 1U << kNewKeys,
                                                  .infer = InferAttention,
                                                  .evaluate = EvaluateAttention,
                                                  .count_operations = CountAttention,
                                                  .is_product = true};
  return kDefinition;
}

}  // namespace tenon
