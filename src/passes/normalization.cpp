// Normalization over the last axis becomes one layer. Over other axes it stays in plain layers,
// which any layout and back end takes, but in fewer passes over the data: a mean, a mean of squared
// differences, and then (x - mean) * factor + bias, whose other operands are small.
#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

#include "graph/constant_propagation.h"
#include "ops/axes.h"
#include "passes/match.h"
#include "passes/rewrites.h"
#include "tenon/backend/fused_ops.h"
#include "tenon/ops.h"

namespace tenon {
namespace {

using match::Expression;

Expression SquareOf(const Expression& a) {
  return Either(Binary(Power, a, 2), a * a);
}

/// Over any axes, which it keeps.
Expression MeanOf(const Expression& input) {
  return Expression([=](const Value* value, match::Match& found) {
    const Layer* layer = match::Producer<ops::Reduce>(value);
    const auto* op = layer != nullptr ? &layer->Op().As<ops::Reduce>() : nullptr;
    if (op == nullptr || op->function != ops::ReduceFunction::Mean || !op->keep_axes ||
        !match::KeepsEncoding(*layer) || !input(layer->Input(0), found)) {
      return false;
    }
    found.layers.push_back(layer);
    return true;
  });
}

/// `data` over the root of the mean of `squares` plus an epsilon, or times the reciprocal of that.
Expression OverDeviation(const Expression& data, const Expression& squares) {
  using enum ops::UnaryFunction;
  const Expression variance = MeanOf(squares) + match::Parameter();
  const Expression root = Unary({Sqrt}, variance);
  const Expression reciprocal =
      Either(Unary({ReciprocalSqrt}, variance), Either(Unary({Reciprocal}, root), 1 / root));
  return Either(data / root, data * reciprocal);
}

/// Whether each form centers the data, and its formula. The second also matches much of the first.
std::array<std::pair<bool, Expression>, 2> SpellNormalizations() {
  const Expression x = match::Variable();
  const Expression mean = MeanOf(x);
  const Expression centered = x - mean;
  const Expression squares = Either(SquareOf(centered), Binary(SquaredDifference, x, mean));
  return {{{true, OverDeviation(centered, squares)}, {false, OverDeviation(x, SquareOf(x))}}};
}

/// A value that is `data` over its deviation along `axes`.
struct Standardization {
  const Value* data;
  AxisSet axes;
  ops::Normalize op;
  std::vector<const Layer*> layers;
};

/// The axes of all the reductions among the layers, if those are known and are the same.
std::optional<AxisSet> CommonReducedAxes(std::span<const Layer* const> layers) {
  std::optional<AxisSet> common;
  for (const Layer* layer : layers) {
    if (const auto* op = layer->Op().If<ops::Reduce>()) {
      const std::optional<AxisSet> axes = ResolveReducedAxes(*op, StaticOperands(*layer).Get());
      if (!axes || axes != common.value_or(*axes)) {
        return std::nullopt;
      }
      common = axes;
    }
  }
  return common;
}

std::optional<Standardization> FindStandardization(const Value* y) {
  if (match::Producer<ops::Binary>(y) == nullptr || y->Info().type != DataType::Float32 ||
      y->Info().shape.Rank() < 1) {
    return std::nullopt;
  }
  for (const auto& [centers, spelling] : match::Spelled<SpellNormalizations>()) {
    auto found = Find(spelling, y);
    if (const auto axes = found ? CommonReducedAxes(found->layers) : std::nullopt;
        axes && axes->any()) {
      return Standardization{
          found->variable, *axes, {centers, found->parameter}, std::move(found->layers)};
    }
  }
  return std::nullopt;
}

/// A product or a sum with an operand that is the same all along the normalized axes.
struct AffineStep {
  ops::BinaryFunction function;
  const Value* operand;
};

/// The step that `layer` applies to `value`, if it is one.
std::optional<AffineStep> AffineStepOf(const Layer* layer, const Value* value, AxisSet axes) {
  const auto* op = layer != nullptr ? layer->Op().If<ops::Binary>() : nullptr;
  if (op == nullptr || (op->function != Multiply && op->function != Add) ||
      !match::KeepsEncoding(*layer)) {
    return std::nullopt;
  }
  const Value* operand = layer->Input(layer->Input(0) == value ? 1 : 0);
  const Shape& shape = operand->Info().shape;
  const int missing = value->Info().shape.Rank() - shape.Rank();
  bool is_small = operand != value && shape.HasRank() && missing >= 0;
  for (int axis = 0; axis < shape.Rank() && is_small; ++axis) {
    is_small = !axes[missing + axis] || shape[axis] == 1;
  }
  return is_small ? std::optional(AffineStep{op->function, operand}) : std::nullopt;
}

/// The steps that alone read `value`, one after another. It moves on to the last one's result.
std::vector<AffineStep> TakeAffineSteps(const Value*& value, AxisSet axes,
                                        std::vector<const Layer*>& layers) {
  std::vector<AffineStep> steps;
  while (const auto step = AffineStepOf(value->SoleConsumer(), value, axes)) {
    steps.push_back(*step);
    value = layers.emplace_back(value->SoleConsumer())->Output();
  }
  return steps;
}

/// Adds the layers of (x - mean) * factor + bias.
class AffineNormalization {
 public:
  /// It starts with the data's own mean, and with its variance in the factor's place.
  AffineNormalization(Graph& graph, const Value* data, AxisSet axes) : graph_(graph), data_(data) {
    std::vector<int64_t> listed;
    for (int axis = 0; axis < Shape::kMaxRank; ++axis) {
      if (axes[axis]) {
        listed.push_back(axis);
      }
    }
    mean_ = Mean(data, listed);
    factor_ = Mean(Combine(data, SquaredDifference, mean_), listed);
  }

  /// Makes the statistics of each channel, on axis 1, those of its group: [N, groups, 1].
  void JoinChannels(int64_t groups) {
    const auto grouped = [&](const Value* value) {
      return Reshape(value, {-1, groups, Channels() / groups});
    };
    const Value* means = grouped(mean_);
    mean_ = Mean(means, {2});
    factor_ = Mean(Combine(grouped(factor_), Add, Combine(means, SquaredDifference, mean_)), {2});
  }

  /// Gives each channel its group's numbers again.
  void SpreadGroups(int64_t groups) {
    std::vector<int64_t> shape(data_->Info().shape.Rank(), 1);
    shape[0] = -1;
    shape[1] = Channels();
    const Value* sizes = graph_.AddIntegers({1, groups, Channels() / groups});
    for (const Value** value : {&mean_, &factor_, &bias_}) {
      if (*value != nullptr) {
        *value = Reshape(graph_.Add(ops::Expand{}, {*value, sizes}), shape);
      }
    }
  }

  void InvertDeviation(float epsilon) {
    const Value* number = graph_.AddConstant(Tensor(TensorView(&epsilon, Shape())));
    factor_ =
        graph_.Add(ops::Unary{ops::UnaryFunction::ReciprocalSqrt}, {Combine(factor_, Add, number)});
  }

  void Absorb(std::span<const AffineStep> steps) {
    for (const auto& [function, operand] : steps) {
      factor_ = function == Multiply ? Combine(factor_, Multiply, operand) : factor_;
      bias_ = bias_ != nullptr  ? Combine(bias_, function, operand)
              : function == Add ? operand
                                : nullptr;
    }
  }

  const Value* Finish() const {
    const Value* scaled = Combine(Combine(data_, Subtract, mean_), Multiply, factor_);
    return bias_ != nullptr ? Combine(scaled, Add, bias_) : scaled;
  }

 private:
  int64_t Channels() const { return data_->Info().shape[1]; }

  const Value* Combine(const Value* a, ops::BinaryFunction function, const Value* b) const {
    return graph_.Add(ops::Binary{function}, {a, b});
  }
  const Value* Mean(const Value* value, const std::vector<int64_t>& axes) const {
    return graph_.Add(ops::Reduce{ops::ReduceFunction::Mean, true},
                      {value, graph_.AddIntegers(axes)});
  }
  const Value* Reshape(const Value* value, const std::vector<int64_t>& shape) const {
    return graph_.Add(ops::Reshape{}, {value, graph_.AddIntegers(shape)});
  }

  Graph& graph_;
  const Value* data_;
  const Value* mean_;
  const Value* factor_;
  const Value* bias_ = nullptr;
};

/// Whether `groups` is [N, G, the rest] of `data`, each group of which has whole channels.
bool SplitsChannels(const SymbolTable& symbols, const Value* data, const Value* groups) {
  const Shape& shape = data->Info().shape;
  const int64_t count = groups->Info().shape[1];
  return shape.Rank() >= 3 && count > 0 && shape[1] > 0 && shape[1] % count == 0 &&
         data->Info().GetEncoding() == groups->Info().GetEncoding() &&
         symbols.DimensionsOf(data)[0] == symbols.DimensionsOf(groups)[0];
}

}  // namespace

void RecognizeNormalization(Graph& graph, const Layer& layer) {
  const Value* y = layer.Output();
  std::optional<Standardization> found = FindStandardization(y);
  if (found && found->axes == AxisSet().set(y->Info().shape.Rank() - 1)) {
    const auto as_vector = [&](const Value* numbers) {
      return numbers != nullptr ? graph.Add(ops::Reshape{}, {numbers, graph.AddIntegers({-1})})
                                : nullptr;
    };
    const Value* scales = match::TakeChannelConstant(y, Multiply, found->layers);
    const Value* biases = match::TakeChannelConstant(y, Add, found->layers);
    graph.BeginRewrite(found->layers);
    graph.ReplaceUses(y, graph.Add(found->op, {found->data, as_vector(scales), as_vector(biases)}));
  } else if (found && found->op.centers) {
    const std::vector<AffineStep> steps = TakeAffineSteps(y, found->axes, found->layers);
    graph.BeginRewrite(found->layers);
    AffineNormalization normalization(graph, found->data, found->axes);
    normalization.InvertDeviation(found->op.epsilon);
    normalization.Absorb(steps);
    graph.ReplaceUses(y, normalization.Finish());
  }
}

void RecognizeGroupNormalization(Graph& graph, const Layer& layer) {
  const Value* y = layer.Output();
  std::optional<Standardization> found =
      y->Info().shape.Rank() == 3 ? FindStandardization(y) : std::nullopt;
  const Layer* split = found ? match::Producer<ops::Reshape>(found->data) : nullptr;
  if (split == nullptr || !found->op.centers || found->axes != AxisSet().set(2) ||
      !SplitsChannels(graph.Symbols(), split->Input(0), found->data)) {
    return;
  }
  const Value* data = split->Input(0);
  const std::vector<AffineStep> by_group = TakeAffineSteps(y, found->axes, found->layers);
  const Layer* join = y->SoleConsumer();
  if (join == nullptr || !join->Op().Is<ops::Reshape>() ||
      graph.Symbols().DimensionsOf(y) != graph.Symbols().DimensionsOf(found->data) ||
      !join->Output()->Info().shape.HasRank() ||
      graph.Symbols().DimensionsOf(join->Output()) != graph.Symbols().DimensionsOf(data)) {
    return;
  }
  y = join->Output();
  found->layers.insert(found->layers.end(), {split, join});
  const AxisSet spatial((1U << data->Info().shape.Rank()) - 4);
  const std::vector<AffineStep> by_channel = TakeAffineSteps(y, spatial, found->layers);
  const int64_t groups = found->data->Info().shape[1];
  graph.BeginRewrite(found->layers);
  AffineNormalization normalization(graph, data, spatial);
  normalization.JoinChannels(groups);
  normalization.InvertDeviation(found->op.epsilon);
  normalization.Absorb(by_group);
  normalization.SpreadGroups(groups);
  normalization.Absorb(by_channel);
  graph.ReplaceUses(y, normalization.Finish());
}

}  // namespace tenon
