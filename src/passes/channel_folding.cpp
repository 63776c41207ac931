#include <algorithm>
#include <cmath>

#include "graph/constant_views.h"
#include "passes/match.h"
#include "passes/rewrites.h"
#include "tenon/backend/geometry.h"
#include "tenon/ops.h"

namespace tenon {
namespace {

using ops::BinaryFunction;

/// Each channel is its sum of products times `scales`, plus `biases`.
struct ChannelMap {
  std::vector<double> scales;
  std::vector<double> biases;

  bool KeepsWeights() const { return std::ranges::count(scales, 1.0) == std::ssize(scales); }
};

/// The axis of the weights that runs over the output channels, or -1 if the layer cannot be folded.
int ChannelAxis(const Layer& layer) {
  const auto* matmul = layer.Op().If<ops::MatMul>();
  if ((matmul == nullptr && !layer.Op().Is<ops::Convolution>() &&
       !layer.Op().Is<ops::TransposedConvolution>()) ||
      layer.Input(0)->Info().type != DataType::Float32 || !match::KeepsEncoding(layer)) {
    return -1;
  }
  const Value* weights = layer.Input(1);
  const Value* bias = layer.Input(2);
  if (weights->GetConstant() == nullptr || weights->Info().shape.ElementCount() == 0 ||
      (bias != nullptr && bias->GetConstant() == nullptr)) {
    return -1;
  }
  return matmul != nullptr ? ColumnAxis(*matmul, weights->Info().shape) : 0;
}

/// Whether `operand` is a constant with one number, or one for each of the channels of `value`, and
/// broadcasting the two leaves the shape of `value`.
bool IsChannelConstant(const Value* operand, const Value* value, int64_t channels) {
  const Shape& shape = operand->Info().shape;
  if (operand->GetConstant() == nullptr || shape.Rank() > value->Info().shape.Rank()) {
    return false;
  }
  return shape.ElementCount() == 1 ||
         (shape.ElementCount() == channels && shape[shape.Rank() - 1] == channels);
}

/// Factors far from 1 could take weights, or terms that cancel, out of float32's range when the
/// results stay in it. Channels that are all but switched off beside others lose nothing by that.
bool AreModerate(const std::vector<double>& scales) {
  const auto size = [](double scale) { return std::fabs(scale); };
  const auto is_usable = [&](double scale) {
    return scale == 0 || (size(scale) > 0x1p-60 && size(scale) < 0x1p16);
  };
  const double largest = size(std::ranges::max(scales, {}, size));
  return std::ranges::all_of(scales, is_usable) && (largest == 0 || largest > 0x1p-30);
}

/// The map followed by `layer`, which reads `value`, if that is still such a map.
std::optional<ChannelMap> Extend(ChannelMap map, const Layer& layer, const Value* value) {
  const auto* binary = layer.Op().If<ops::Binary>();
  if (binary == nullptr || !match::KeepsEncoding(layer)) {
    return std::nullopt;
  }
  const bool value_first = layer.Input(0) == value;
  const Value* operand = layer.Input(value_first ? 1 : 0);
  if (!IsChannelConstant(operand, value, std::ssize(map.scales))) {
    return std::nullopt;
  }
  const Tensor constant = operand->GetConstant()->Load();
  const std::span<const float> numbers = constant.As<float>();
  for (size_t channel = 0; channel < map.scales.size(); ++channel) {
    const double number = numbers[channel % numbers.size()];
    double factor = 1;
    double term = 0;
    if (binary->function == BinaryFunction::Add) {
      term = number;
    } else if (binary->function == BinaryFunction::Subtract) {
      factor = value_first ? 1 : -1;
      term = value_first ? -number : number;
    } else if (binary->function == BinaryFunction::Multiply) {
      factor = number;
    } else if (binary->function == BinaryFunction::Divide && value_first) {
      factor = 1 / number;
    } else {
      return std::nullopt;
    }
    map.scales[channel] *= factor;
    map.biases[channel] = map.biases[channel] * factor + term;
    if (!std::isfinite(static_cast<float>(map.biases[channel]))) {
      return std::nullopt;
    }
  }
  return AreModerate(map.scales) ? std::optional(std::move(map)) : std::nullopt;
}

}  // namespace

void FoldChannelArithmetic(Graph& graph, const Layer& layer) {
  const int axis = ChannelAxis(layer);
  const Layer* reader = layer.Output()->SoleConsumer();
  if (axis < 0 || reader == nullptr || !reader->Op().Is<ops::Binary>() ||
      std::ranges::none_of(reader->Inputs(), &Value::GetConstant)) {
    return;
  }
  const Value* weights = layer.Input(1);
  const int64_t channels = weights->Info().shape[axis];
  ChannelMap map{std::vector<double>(channels, 1), std::vector<double>(channels, 0)};
  if (layer.Input(2) != nullptr) {
    const Tensor bias = layer.Input(2)->GetConstant()->Load();
    std::ranges::copy(bias.As<float>(), map.biases.begin());
  }

  std::vector<const Layer*> folded = {&layer};
  while (const Layer* next = folded.back()->Output()->SoleConsumer()) {
    std::optional<ChannelMap> extended = Extend(map, *next, folded.back()->Output());
    if (!extended || (weights->Info().quantization && !extended->KeepsWeights())) {
      break;
    }
    map = std::move(*extended);
    folded.push_back(next);
  }
  if (folded.size() == 1) {
    return;
  }

  if (!map.KeepsWeights()) {
    weights = graph.AddConstant(
        Scaled(*weights->GetConstant(), axis, {map.scales.begin(), map.scales.end()}));
  }
  const std::vector<float> biases(map.biases.begin(), map.biases.end());
  const Value* bias = graph.AddConstant(Tensor(TensorView(biases.data(), {channels})));
  graph.BeginRewrite(folded);
  graph.ReplaceUses(folded.back()->Output(),
                    graph.Add(layer.Op(), {layer.Input(0), weights, bias}));
}

}  // namespace tenon
