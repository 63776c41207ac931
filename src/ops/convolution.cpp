#include "tenon/ops/convolution.h"

#include "base/arithmetic.h"
#include "ops/axes.h"
#include "ops/products.h"
#include "ops/strided_walk.h"
#include "ops/validation.h"
#include "ops/window.h"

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

std::vector<TensorInfo> InferConvolution(const Operator& op, const Operands& inputs) {
  const auto& convolution = op.As<ops::Convolution>();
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

/// Computes every channel of one output position at a time.
class Convolver {
 public:
  Convolver(const ops::Convolution& convolution, const Operands& inputs,
            const MutableTensorView& output)
      : geometry_(ResolveWindow(convolution, inputs[0].GetShape(), inputs[1].GetShape())),
        sum_(inputs, output),
        outputs_(inputs[1].GetShape()[0]),
        group_outputs_(outputs_ / convolution.groups),
        group_inputs_(inputs[1].GetShape()[geometry_.rank + 1]),
        inputs_(group_inputs_ * convolution.groups) {}

  void Run(int64_t batch) {
    const auto& [outer, middle, inner] = geometry_.axes;
    const Shape positions{batch, outer.output, middle.output, inner.output};
    StridedWalk position(positions);
    for (int64_t left = positions.ElementCount(); left > 0; --left, position.Next()) {
      const std::array taps = {outer.TapsInData(position.Position(1)),
                               middle.TapsInData(position.Position(2)),
                               inner.TapsInData(position.Position(3))};
      for (int64_t channel = 0; channel < outputs_; ++channel) {
        sum_.Begin(channel);
        AddWindow(position, taps, channel);
        sum_.Store(position.Offset() * outputs_ + channel);
      }
    }
  }

 private:
  void AddWindow(const StridedWalk& position, const std::array<TapRange, 3>& taps,
                 int64_t channel) {
    const auto& [outer, middle, inner] = geometry_.axes;
    const int64_t first_input = channel / group_outputs_ * group_inputs_;
    for (int64_t i = taps[0].begin; i < taps[0].end; ++i) {
      const int64_t plane =
          position.Position(0) * outer.input + outer.Source(position.Position(1), i);
      for (int64_t j = taps[1].begin; j < taps[1].end; ++j) {
        const int64_t row = plane * middle.input + middle.Source(position.Position(2), j);
        const int64_t weight_row = (channel * outer.kernel + i) * middle.kernel + j;
        for (int64_t k = taps[2].begin; k < taps[2].end; ++k) {
          const int64_t pixel = row * inner.input + inner.Source(position.Position(3), k);
          sum_.Add({pixel * inputs_ + first_input},
                   {(weight_row * inner.kernel + k) * group_inputs_}, group_inputs_);
        }
      }
    }
  }

  WindowGeometry geometry_;
  ProductSum sum_;
  int64_t outputs_;
  int64_t group_outputs_;
  int64_t group_inputs_;
  int64_t inputs_;
};

void EvaluateConvolution(const Operator& op, const Operands& inputs,
                         std::span<const MutableTensorView> outputs) {
  Convolver(op.As<ops::Convolution>(), inputs, outputs[0]).Run(inputs[0].GetShape()[0]);
}

int64_t CountConvolution(const Operator& /*op*/, const Operands& inputs,
                         std::span<const TensorInfo> outputs) {
  const Shape& weights = inputs[1].GetShape();
  return CountProductOperations(outputs[0], DimensionProduct(weights, 1, weights.Rank()));
}

}  // namespace

const OperatorDefinition& ops::Convolution::Definition() {
  static constexpr OperatorDefinition kDefinition{.name = "Convolution",
                                                  .required_inputs = 2,
                                                  .max_inputs = 3,
                                                  .can_requantize = true,
                                                  .infer = InferConvolution,
                                                  .evaluate = EvaluateConvolution,
                                                  .count_operations = CountConvolution};
  return kDefinition;
}

}  // namespace tenon
