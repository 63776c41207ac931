#include <algorithm>
#include <cmath>

#include "graph/constant_views.h"
#include "passes/match.h"
#include "passes/rewrites.h"

namespace tenon {
namespace {

/// Each channel is its sum of products times `scales`, plus `biases`.
struct ChannelMap {
  std::vector<double> scales;
  std::vector<double> biases;

  bool KeepsWeights() const { return std::ranges::count(scales, 1.0) == std::ssize(scales); }
};

/// Whether the layer is a product whose weights and bias can be changed.
bool HasConstantWeights(const Layer& layer) {
  const Value* bias = layer.Input(2);
  return match::IsFloatProduct(layer) && layer.Input(1)->GetConstant() != nullptr &&
         layer.Input(1)->Info().shape.ElementCount() > 0 &&
         (bias == nullptr || bias->GetConstant() != nullptr);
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
  if (!match::IsChannelConstant(operand, value) &&
      !match::Scalar(operand, value->Info().shape.Rank())) {
    return std::nullopt;
  }
  const Tensor constant = operand->GetConstant()->Load();
  const std::span<const float> numbers = constant.As<float>();
  for (size_t channel = 0; channel < map.scales.size(); ++channel) {
    const double number = numbers[channel % numbers.size()];
    double factor = 1;
    double term = 0;
    if (binary->function == Add) {
      term = number;
    } else if (binary->function == Subtract) {
      factor = value_first ? 1 : -1;
      term = value_first ? -number : number;
    } else if (binary->function == Multiply) {
      factor = number;
    } else if (binary->function == Divide && value_first) {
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
  const int axis = HasConstantWeights(layer) ? match::WeightChannelAxis(layer) : -1;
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
