#include "tenon/ops/convolution.h"

#include <numeric>

#include "base/arithmetic.h"
#include "base/interruption.h"
#include "ops/axes.h"
#include "ops/products.h"
#include "ops/strided_walk.h"
#include "ops/validation.h"
#include "tenon/backend/geometry.h"

namespace tenon {
namespace {

void CheckChannels(int64_t groups, const Shape& data, const Shape& weights) {
  const int64_t channels = data[data.Rank() - 1];
  const int64_t group_inputs = weights[weights.Rank() - 1];
  Require(weights[0] == Shape::kUnknown || weights[0] % groups == 0,
          "{} output channels do not divide into {} groups", weights[0], groups);
  if (channels != Shape::kUnknown) {
    Require(channels % groups == 0 && MayBeEqual(channels / groups, group_inputs),
            "the data has {} channels, and the weights {} take {} for each of {} groups", channels,
            weights, group_inputs, groups);
  }
}

template <class Descriptor>
std::vector<TensorInfo> InferConvolution(const Operator& op, const Operands& inputs) {
  const auto& convolution = op.As<Descriptor>();
  Require(convolution.groups >= 1, "the number of groups is {}", convolution.groups);
  Shape data = inputs[0].GetShape();
  Shape weights = inputs[1].GetShape();
  CheckProductOperands(inputs, 0, weights.Rank() > 0 ? weights[0] : Shape::kUnknown);
  if (!data.HasRank() && !weights.HasRank()) {
    return {inputs[0].Info()};
  }
  data = data.HasRank() ? data : Shape::OfRank(weights.Rank());
  weights = weights.HasRank() ? weights : Shape::OfRank(data.Rank());
  const WindowGeometry geometry = ResolveWindow(convolution, data, weights);
  CheckChannels(convolution.groups, data, weights);
  return {WithShape(inputs[0].Info(), geometry.OutputShape(data[0], weights[0]))};
}

/// The taps along one axis that meet the data at one output position, and where they meet it.
struct Taps {
  int64_t count = 0;
  int64_t first = 0;
  int64_t step = 1;
  int64_t first_source = 0;
  int64_t source_step = 0;

  int64_t Tap(int64_t index) const { return first + index * step; }
  int64_t Source(int64_t index) const { return first_source + index * source_step; }
};

Taps FindTaps(const ops::Convolution& /*op*/, const WindowAxis& axis, int64_t position) {
  const TapRange range = axis.TapsInData(position);
  return range.Count() > 0 ? Taps{range.Count(), range.begin, 1, axis.Source(position, range.begin),
                                  axis.dilation}
                           : Taps{};
}

Taps FindTaps(const ops::TransposedConvolution& /*op*/, const WindowAxis& axis, int64_t position) {
  const int64_t common = std::gcd(axis.stride, axis.dilation);
  Taps taps{.step = axis.stride / common, .source_step = -axis.dilation / common};
  CountWork(8 * axis.kernel);
  for (int64_t tap = 0; tap < axis.kernel; ++tap) {
    const int64_t distance = position + axis.pad_before - tap * axis.dilation;
    const int64_t source = distance / axis.stride;
    if (distance >= 0 && distance % axis.stride == 0 && source < axis.input && taps.count++ == 0) {
      taps.first = tap;
      taps.first_source = source;
    }
  }
  return taps;
}

template <class Descriptor>
void EvaluateConvolution(const Operator& op, const Operands& inputs,
                         std::span<const MutableTensorView> outputs) {
  const auto& convolution = op.As<Descriptor>();
  const Shape& data = inputs[0].GetShape();
  const Shape& weights = inputs[1].GetShape();
  const WindowGeometry geometry = ResolveWindow(convolution, data, weights);
  const auto& [outer, middle, inner] = geometry.axes;
  const int64_t channels = data[data.Rank() - 1];
  const int64_t group_inputs = channels / convolution.groups;
  const int64_t group_outputs = weights[0] / convolution.groups;
  ProductSum sum(inputs, outputs[0]);
  const Shape positions{data[0], outer.output, middle.output, inner.output};
  StridedWalk position(positions);
  for (int64_t left = positions.ElementCount(); left > 0; --left, position.Next()) {
    const Taps z = FindTaps(convolution, outer, position.Position(1));
    const Taps y = FindTaps(convolution, middle, position.Position(2));
    const Taps x = FindTaps(convolution, inner, position.Position(3));
    for (int64_t channel = 0; channel < weights[0]; ++channel) {
      const int64_t first_input = channel / group_outputs * group_inputs;
      sum.Begin(channel);
      for (int64_t i = 0; i < z.count; ++i) {
        const int64_t plane = position.Position(0) * outer.input + z.Source(i);
        for (int64_t j = 0; j < y.count; ++j) {
          const int64_t row = plane * middle.input + y.Source(j);
          const int64_t weight_row = (channel * outer.kernel + z.Tap(i)) * middle.kernel + y.Tap(j);
          for (int64_t k = 0; k < x.count; ++k) {
            sum.Add({(row * inner.input + x.Source(k)) * channels + first_input},
                    {(weight_row * inner.kernel + x.Tap(k)) * group_inputs}, group_inputs);
          }
        }
      }
      sum.Store(position.Offset() * weights[0] + channel);
    }
  }
}

int64_t CountConvolution(const Operator& /*op*/, const Operands& inputs,
                         std::span<const TensorInfo> outputs) {
  const Shape& weights = inputs[1].GetShape();
  return CountProductOperations(outputs[0], DimensionProduct(weights, 1, weights.Rank()));
}

int64_t CountTransposedConvolution(const Operator& op, const Operands& inputs,
                                   std::span<const TensorInfo> /*outputs*/) {
  // Each element of the data meets the kernel of each of its group's outputs.
  const Shape& weights = inputs[1].GetShape();
  return CountProductOperations(inputs[0].Info(), DimensionProduct(weights, 0, weights.Rank() - 1) /
                                                      op.As<ops::TransposedConvolution>().groups);
}

}  // namespace

const OperatorDefinition& ops::Convolution::Definition() {
  static constexpr OperatorDefinition kDefinition{.name = "Convolution",
                                                  .required_inputs = 2,
                                                  .max_inputs = 3,
                                                  .can_requantize = true,
                                                  .infer = InferConvolution<Convolution>,
                                                  .evaluate = EvaluateConvolution<Convolution>,
                                                  .count_operations = CountConvolution,
                                                  .is_product = true};
  return kDefinition;
}

const OperatorDefinition& ops::TransposedConvolution::Definition() {
  static constexpr OperatorDefinition kDefinition{
      .name = "TransposedConvolution",
      .required_inputs = 2,
      .max_inputs = 3,
      .can_requantize = true,
      .infer = InferConvolution<TransposedConvolution>,
      .evaluate = EvaluateConvolution<TransposedConvolution>,
      .count_operations = CountTransposedConvolution,
      .is_product = true};
  return kDefinition;
}

}  // namespace tenon
