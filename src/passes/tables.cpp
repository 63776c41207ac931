// The layers' own reference kernels fill a table, so it rounds wherever they do.
#include "passes/tables.h"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <ranges>
#include <unordered_map>

#include "base/float_mode.h"
#include "graph/dispatch.h"
#include "graph/evaluation.h"
#include "ops/lookup.h"
#include "tenon/ops/conversion.h"
#include "tenon/ops/elementwise.h"

namespace tenon {
namespace {

/// Layers whose last result depends on one tensor alone. Each comes after those that read it.
struct ByteFunction {
  const Value* variable = nullptr;
  std::vector<const Layer*> layers;
};

bool HoldsQuantizedBytes(const Value& value) {
  const TensorInfo& info = value.Info();
  return (info.type == DataType::Int8 || info.type == DataType::UInt8) &&
         info.quantization.Count() == 1;
}

/// Whether the layer maps each element to one in the same place, with single numbers at most.
bool MapsElements(const Layer& layer) {
  if (!IsOneOf<ops::Unary, ops::Clamp, ops::Binary, ops::Quantize, ops::Dequantize>(layer.Op())) {
    return false;
  }
  const Shape& shape = layer.Output()->Info().shape;
  const auto is_real = [](const Value* value) {
    return HoldsQuantizedBytes(*value) || value->Info().type == DataType::Float32;
  };
  const auto keeps_shape = [&](const Value* input) {
    const Shape& own = input->Info().shape;
    return input->GetConstant() != nullptr ? own.ElementCount() == 1 : own.Rank() == shape.Rank();
  };
  return shape.HasRank() && is_real(layer.Output()) &&
         std::ranges::all_of(layer.Inputs(), [&](const Value* input) {
           return input->Info().shape.HasRank() && is_real(input) && keeps_shape(input);
         });
}

/// The longest function that ends in `last`, and whose inner values have no other use.
ByteFunction FindByteFunction(const Layer& last, const LayerFilter& is_chosen) {
  constexpr size_t kMostLayers = 16;
  ByteFunction found;
  std::vector<const Layer*> layers;
  std::vector<const Value*> open{last.Output()};
  const auto can_take = [&](const Value* value) {
    const auto is_taken = [&](const Layer* user) { return std::ranges::count(layers, user) > 0; };
    return value->Producer() != nullptr &&
           (layers.empty() || std::ranges::all_of(value->Consumers(), is_taken)) &&
           MapsElements(*value->Producer()) && is_chosen(*value->Producer());
  };
  for (auto next = std::ranges::find_if(open, can_take);
       next != open.end() && layers.size() < kMostLayers;
       next = std::ranges::find_if(open, can_take)) {
    layers.push_back((*next)->Producer());
    open.erase(next);
    for (const Value* input : layers.back()->Inputs()) {
      if (input->GetConstant() == nullptr && std::ranges::count(open, input) == 0) {
        open.push_back(input);
      }
    }
    if (open.size() == 1 && HoldsQuantizedBytes(*open[0])) {
      found = {open[0], layers};
    }
  }
  return found;
}

/// A `Binary` and its `Clamp` are one pass already.
bool SavesAPass(const ByteFunction& function) {
  const auto& layers = function.layers;
  return layers.size() > 2 || (layers.size() == 2 && !(layers[0]->Op().Is<ops::Clamp>() &&
                                                       layers[1]->Op().Is<ops::Binary>()));
}

ops::Lookup Tabulate(const ByteFunction& function) {
  const ScopedFloatMode mode(FloatMode::Standard());
  ops::Lookup lookup{{}, function.layers.front()->Output()->Info().GetEncoding()};
  const TensorInfo& variable = function.variable->Info();
  Tensor all(TensorInfo{variable.type, {std::ssize(lookup.table)}, variable.quantization});
  std::iota(lookup.table.begin(), lookup.table.end(), 0);
  std::memcpy(all.MutableView().MutableData(), lookup.table.data(), lookup.table.size());
  std::unordered_map<const Value*, Tensor> values{{function.variable, all}};
  for (const Layer* layer : function.layers | std::views::reverse) {
    std::vector<std::optional<Tensor>> inputs;
    for (const Value* input : layer->Inputs()) {
      const Constant* constant = input->GetConstant();
      inputs.emplace_back(constant != nullptr ? constant->Load() : values.at(input));
    }
    values.emplace(layer->Output(), Evaluate(layer->Op(), inputs, layer->OutputEncoding())[0]);
  }
  std::memcpy(lookup.table.data(), values.at(function.layers.front()->Output()).Data(),
              lookup.table.size());
  return lookup;
}

}  // namespace

void TabulateFunctions(Graph& graph, const LayerFilter& is_chosen) {
  if (!is_chosen || !graph.MayHave<ops::Unary, ops::Binary, ops::Quantize>()) {
    return;
  }
  const std::vector<const Layer*> layers = graph.Layers();
  for (const Layer* layer : layers | std::views::reverse) {
    if (graph.IsRemoved(*layer) || layer->Outputs().size() != 1 ||
        !HoldsQuantizedBytes(*layer->Output())) {
      continue;
    }
    const ByteFunction function = FindByteFunction(*layer, is_chosen);
    if (SavesAPass(function)) {
      graph.BeginRewrite(function.layers);
      graph.ReplaceUses(layer->Output(), graph.Add(Tabulate(function), {function.variable}));
    }
  }
  graph.Tidy();
}

}  // namespace tenon
