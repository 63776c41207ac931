// Rewrites that save elementwise layers a pass over memory.

#include <algorithm>

#include "graph/dispatch.h"
#include "passes/match.h"
#include "passes/reshapes.h"
#include "passes/rewrites.h"
#include "tenon/ops.h"

namespace tenon {
namespace {

/// So that the search stays short.
constexpr size_t kMostPassedReshapes = 4;

bool MayTakeEpilogue(const Layer* layer) {
  return layer != nullptr &&
         (match::IsFloatProduct(*layer) || IsOneOf<ops::Unary, ops::Binary>(layer->Op()));
}

/// Whether each constant of the layer means the same for `source` as for its reshaped `data`.
bool ConstantsSuit(const Layer& layer, const Value* data, const Value* source) {
  return std::ranges::all_of(layer.Inputs(), [&](const Value* input) {
    const auto both = [&](const auto& test) { return test(data) && test(source); };
    const auto is_scalar = [&](const Value* of) {
      return match::Scalar(input, of->Info().shape.Rank()).has_value();
    };
    return input == data || both(is_scalar) ||
           both([&](const Value* of) { return match::IsChannelConstant(input, of); });
  });
}

/// Whether `gate` is proved to have several times fewer elements than `data`, unless that is tiny.
bool IsSmallerThan(const Shape& gate, const Shape& data) {
  const auto units = [](const Shape& shape) { return std::ranges::count(shape, 1) - shape.Rank(); };
  return gate.HasRank() && data.HasRank() && units(gate) > units(data);
}

}  // namespace

void MoveElementwiseBeforeReshapes(Graph& graph, const Layer& layer) {
  if (!IsOneOf<ops::Unary, ops::Clamp, ops::Binary>(layer.Op()) ||
      layer.Output()->Info().type != DataType::Float32) {
    return;
  }
  const int slot = layer.Input(0)->GetConstant() != nullptr ? 1 : 0;
  const Value* data = layer.Input(slot);
  const Value* source = data;
  std::vector<const Layer*> reshapes;
  while (source != nullptr && source->SoleConsumer() != nullptr && source->Producer() != nullptr &&
         OnlyChangesShape(*source->Producer()) && reshapes.size() < kMostPassedReshapes) {
    source = reshapes.emplace_back(source->Producer())->Input(0);
  }
  if (reshapes.empty() || source->SoleConsumer() == nullptr ||
      source->Info().type != DataType::Float32 || !MayTakeEpilogue(source->Producer()) ||
      !ConstantsSuit(layer, data, source)) {
    return;
  }
  const auto repeat = [&](const Layer& original, int data_slot) {
    std::vector<const Value*> inputs(original.Inputs().begin(), original.Inputs().end());
    inputs[data_slot] = source;
    graph.BeginRewrite({&original});
    source = graph.Add(original.Op(), inputs);
  };
  repeat(layer, slot);
  std::for_each(reshapes.rbegin(), reshapes.rend(), [&](const Layer* any) { repeat(*any, 0); });
  graph.ReplaceUses(layer.Output(), source);
}

void FactorGatedResidual(Graph& graph, const Layer& layer) {
  const Value* sum = layer.Output();
  if (sum->Info().type != DataType::Float32 || match::Step(sum, Add) == nullptr) {
    return;
  }
  for (int slot = 0; slot < 2; ++slot) {
    const Value* data = layer.Input(slot);
    const Layer* product = match::Step(layer.Input(1 - slot), Multiply);
    if (product == nullptr || product->Output()->SoleConsumer() == nullptr ||
        std::ranges::count(product->Inputs(), data) != 1) {
      continue;
    }
    const Value* gate = product->Input(product->Input(0) == data ? 1 : 0);
    if (gate->Info().type == DataType::Float32 && data->Info().type == DataType::Float32 &&
        IsSmallerThan(gate->Info().shape, data->Info().shape)) {
      const float one = 1;
      graph.BeginRewrite({&layer, product});
      const Value* factor =
          graph.Add(ops::Binary{Add}, {gate, graph.AddConstant(Tensor(TensorView(&one, {})))});
      return graph.ReplaceUses(sum, graph.Add(ops::Binary{Multiply}, {data, factor}));
    }
  }
}

}  // namespace tenon
