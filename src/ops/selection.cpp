#include "tenon/ops/selection.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/interruption.h"
#include "base/memory_budget.h"
#include "ops/axes.h"
#include "ops/detection.h"
#include "ops/elements.h"
#include "ops/validation.h"

namespace tenon {
namespace {

using Outputs = std::span<const MutableTensorView>;

/// In float32, so that an overlap at the limit falls on the same side as in other runtimes.
float Overlap(const Corners& a, const Corners& b) {
  const auto area = [](const Corners& box) { return (box[2] - box[0]) * (box[3] - box[1]); };
  float shared = 1;
  for (int axis = 0; axis < 2; ++axis) {
    const float side = std::min(a[axis + 2], b[axis + 2]) - std::max(a[axis], b[axis]);
    shared *= std::max(side, 0.0F);
  }
  return shared > 0 ? shared / (area(a) + area(b) - shared) : 0;
}

struct Candidate {
  float score;
  int64_t index;
  /// How many of the boxes taken it has been held against.
  size_t compared = 0;

  bool operator<(const Candidate& other) const {
    return score < other.score || (score == other.score && index > other.index);
  }
};

class Suppressor {
 public:
  Suppressor(const ops::NonMaxSuppression& op, const Operands& inputs)
      : drop_at_limit_(op.drop_at_limit),
        limits_(Number(inputs, 3), Number(inputs, 4), Number(inputs, 5)) {}

  /// Fills `indices` and `taken_scores` for one class of one image.
  void Run(std::span<const Corners> boxes, std::span<const float> scores,
           std::span<int64_t> indices, std::span<float> taken_scores) {
    std::ranges::fill(indices, -1);
    std::ranges::fill(taken_scores, 0);
    heap_.clear();
    for (int64_t index = 0; index < std::ssize(scores); ++index) {
      Offer({scores[index], index});
    }
    for (size_t taken = 0; taken < indices.size() && !heap_.empty();) {
      std::pop_heap(heap_.begin(), heap_.end());
      Candidate best = heap_.back();
      heap_.pop_back();
      const float score = best.score;
      if (!Survives(best, boxes, indices.first(taken))) {
        continue;
      }
      if (best.score == score) {
        indices[taken] = best.index;
        taken_scores[taken++] = score;
      } else {
        Offer(best);  // Another may now be better.
      }
    }
  }

 private:
  static const float* Number(const Operands& inputs, int slot) {
    return inputs.Has(slot) ? inputs[slot].As<float>().data() : nullptr;
  }

  void Offer(const Candidate& candidate) {
    meter_.Count(16);
    if (limits_.Admits(candidate.score)) {
      heap_.push_back(candidate);
      std::push_heap(heap_.begin(), heap_.end());
    }
  }

  /// Holds the candidate against the boxes taken since its last turn, which may lower its score.
  bool Survives(Candidate& candidate, std::span<const Corners> boxes,
                std::span<const int64_t> taken) const {
    meter_.Count(200 + 8 * (taken.size() - candidate.compared));
    for (size_t place = taken.size(); place > candidate.compared; --place) {
      const float overlap = Overlap(boxes[candidate.index], boxes[taken[place - 1]]);
      if (overlap > limits_.overlap || (drop_at_limit_ && overlap == limits_.overlap)) {
        return false;
      }
      if (limits_.sigma > 0) {
        candidate.score *= limits_.Decay(overlap);
      }
    }
    candidate.compared = taken.size();
    return true;
  }

  bool drop_at_limit_;
  SuppressionLimits limits_;
  BudgetedVector<Candidate> heap_;
  WorkMeter meter_;
};

std::vector<TensorInfo> InferSuppression(const Operator& /*op*/, const Operands& inputs) {
  for (const int slot : {0, 1, 3, 4, 5}) {
    if (inputs.Has(slot)) {
      const TensorInfo& info = inputs[slot].Info();
      Require(info.type == DataType::Float32, "input {} must be float32, not {}", slot, info);
      Require(slot < 2 || !info.shape.IsKnown() || info.shape.ElementCount() == 1,
              "input {} must have one element, and is {}", slot, info);
    }
  }
  const Shape boxes = ShapeOfRank(inputs[0], 3, "the boxes");
  Shape shape = ShapeOfRank(inputs[1], 3, "the scores");
  Require(
      MayBeEqual(boxes[0], shape[0]) && MayBeEqual(boxes[1], shape[2]) && MayBeEqual(boxes[2], 4),
      "the boxes {} and the scores {} are not [B, N, 4] and [B, C, N]", boxes, shape);
  // An unknown size is -1, so it is the smaller.
  shape[2] = std::min(shape[2], OneSize(inputs[2], "the number of boxes to take"));
  return {{DataType::Int64, shape}, {DataType::Float32, shape}};
}

void EvaluateSuppression(const Operator& op, const Operands& inputs, Outputs outputs) {
  const auto& options = op.As<ops::NonMaxSuppression>();
  const Shape& shape = outputs[0].GetShape();
  const int64_t count = inputs[0].GetShape()[1];
  Suppressor suppressor(options, inputs);
  BudgetedVector<Corners> boxes(count);
  for (int64_t image = 0; image < shape[0]; ++image) {
    for (int64_t index = 0; index < count; ++index) {
      CountWork(16);
      boxes[index] =
          ReadBox(&inputs[0].As<float>()[(image * count + index) * 4], options.centered_boxes);
    }
    for (int64_t row = image * shape[1]; row < (image + 1) * shape[1]; ++row) {
      suppressor.Run(boxes, inputs[1].As<float>().subspan(row * count, count),
                     outputs[0].AsMutable<int64_t>().subspan(row * shape[2], shape[2]),
                     outputs[1].AsMutable<float>().subspan(row * shape[2], shape[2]));
    }
  }
}

std::vector<TensorInfo> InferUnique(const Operator& op, const Operands& inputs) {
  RequireWholeTensorScale(inputs[0].Info());
  const Shape& shape = inputs[0].GetShape();
  const int64_t count = shape.HasRank()
                            ? shape[NormalizeAxis(op.As<ops::Unique>().axis, shape.Rank())]
                            : Shape::kUnknown;
  const TensorInfo list{DataType::Int64, {count}};
  return {list, list, list, {DataType::Int64, {1}}};
}

std::weak_ordering OrderReals(double a, double b) {
  if (std::isnan(a) || std::isnan(b)) {
    return std::isnan(a) <=> std::isnan(b);
  }
  return static_cast<int>(a > b) <=> static_cast<int>(a < b);
}

/// Compares two slices element by element.
std::weak_ordering OrderSlices(const TensorView& data, const AxisSplit& split, int64_t a,
                               int64_t b) {
  const ElementReader reader(data);
  for (int64_t line = 0; line < split.outer * split.inner; ++line) {
    const int64_t i = split.Index(line, a);
    const int64_t j = split.Index(line, b);
    const std::weak_ordering order = IsFloat(data.Type())
                                         ? OrderReals(reader.Real(i), reader.Real(j))
                                         : reader.Order(reader.Integer(i), reader.Integer(j));
    if (std::is_neq(order)) {
      return order;
    }
  }
  return std::weak_ordering::equivalent;
}

void EvaluateUnique(const Operator& op, const Operands& inputs, Outputs outputs) {
  const auto& unique = op.As<ops::Unique>();
  const AxisSplit split = SplitAtAxis(inputs[0].GetShape(), unique.axis);
  const auto is_less = [&](int64_t a, int64_t b) {
    return std::is_lt(OrderSlices(inputs[0], split, a, b));
  };
  BudgetedVector<int64_t> order(split.length);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, [&](int64_t a, int64_t b) {
    const std::weak_ordering relation = OrderSlices(inputs[0], split, a, b);
    return std::is_eq(relation) ? a < b : std::is_lt(relation);
  });
  BudgetedVector<std::span<const int64_t>> groups;
  for (auto begin = order.begin(); begin != order.end();) {
    const auto end =
        std::find_if(begin, order.end(), [&](int64_t i) { return is_less(*begin, i); });
    groups.emplace_back(begin, end);
    begin = end;
  }
  if (!unique.sorted) {
    std::ranges::sort(groups, CountingComparisons(std::less()),
                      [](std::span<const int64_t> group) { return group[0]; });
  }
  const std::span<int64_t> firsts = outputs[0].AsMutable<int64_t>();
  const std::span<int64_t> owners = outputs[1].AsMutable<int64_t>();
  const std::span<int64_t> counts = outputs[2].AsMutable<int64_t>();
  std::ranges::fill(firsts, 0);
  std::ranges::fill(counts, 0);
  for (int64_t group = 0; group < std::ssize(groups); ++group) {
    firsts[group] = groups[group][0];
    counts[group] = std::ssize(groups[group]);
    for (const int64_t member : groups[group]) {
      owners[member] = group;
      CountWork(16);
    }
  }
  outputs[3].AsMutable<int64_t>()[0] = std::ssize(groups);
}

}  // namespace

Corners ReadBox(const float* numbers, bool centered) {
  Corners box{};
  for (int axis = 0; axis < 2; ++axis) {
    const float a = numbers[axis];
    const float b = numbers[axis + 2];
    box[axis] = centered ? a - b / 2 : std::min(a, b);
    box[axis + 2] = centered ? a + b / 2 : std::max(a, b);
  }
  return box;
}

SuppressionLimits::SuppressionLimits(const float* given_overlap, const float* given_floor,
                                     const float* given_sigma)
    : overlap(given_overlap != nullptr ? *given_overlap : 0),
      floor(given_floor != nullptr ? std::optional(*given_floor) : std::nullopt),
      sigma(given_sigma != nullptr ? *given_sigma : 0) {
  Require(overlap >= 0 && overlap <= 1, "the overlap limit {} is not in [0, 1]", overlap);
  Require(sigma >= 0, "sigma is {}, and must not be negative", sigma);
}

const OperatorDefinition& ops::NonMaxSuppression::Definition() {
  static constexpr OperatorDefinition kDefinition{.name = "NonMaxSuppression",
                                                  .required_inputs = 3,
                                                  .max_inputs = 6,
                                                  .shape_operands = 0b100,
                                                  .infer = InferSuppression,
                                                  .evaluate = EvaluateSuppression};
  return kDefinition;
}

const OperatorDefinition& ops::Unique::Definition() {
  static constexpr OperatorDefinition kDefinition{
      .name = "Unique", .infer = InferUnique, .evaluate = EvaluateUnique};
  return kDefinition;
}

}  // namespace tenon
