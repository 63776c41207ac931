#include "compile/invariants.h"

#include <algorithm>

#include "base/format.h"
#include "compile/excerpt.h"
#include "compile/induction.h"
#include "tenon/ops.h"

namespace tenon {
namespace {

/// The body is cut before it is rewritten. A cut would round a 16-bit float that is to stay wide,
/// and part a quantized layer from its `Dequantize`.
bool IsPlainFloat(const Layer& layer) {
  const auto is_float = [](const Value* value) { return value->Info().type == DataType::Float32; };
  const auto is_dequantized = [](const Value* value) {
    const Layer* producer = value != nullptr ? value->Producer() : nullptr;
    return producer != nullptr &&
           (producer->Op().Is<ops::Dequantize>() || producer->Op().Is<ops::DequantizeLinear>());
  };
  return !layer.Outputs().empty() && std::ranges::all_of(layer.Outputs(), is_float) &&
         std::ranges::none_of(layer.Inputs(), is_dequantized);
}

/// By layer id. Layers that read only a shape stay, so that sizes remain expressions in the body.
std::vector<bool> FindHoistedLayers(const Graph& body, int carried) {
  const Induction induction(body, carried);
  std::vector<bool> is_hoisted(body.LayerCount());
  const auto comes_from_hoisted = [&](const Value* value) {
    return value != nullptr && value->Producer() != nullptr && is_hoisted[value->Producer()->Id()];
  };
  for (const Layer* layer : body.Layers()) {
    const OperatorDefinition& definition = layer->Op().GetDefinition();
    is_hoisted[layer->Id()] =
        IsPlainFloat(*layer) && layer->Output()->GetConstant() == nullptr &&
        induction.IsInvariant(layer->Output()) && definition.reads_data &&
        (definition.is_product || std::ranges::any_of(layer->Inputs(), comes_from_hoisted));
  }
  return is_hoisted;
}

}  // namespace

std::optional<Graph> TakeInvariantProducts(Graph& body, int carried) {
  body.Tidy();
  const std::vector<bool> is_hoisted = FindHoistedLayers(body, carried);
  const auto stays = [&](const Layer* layer) { return !is_hoisted[layer->Id()]; };
  std::vector<const Value*> results;
  for (const Layer* layer : body.Layers()) {
    for (const Value* output : layer->Outputs()) {
      if (!stays(layer) && std::ranges::any_of(output->Consumers(), stays)) {
        results.push_back(output);
      }
    }
  }
  if (results.empty()) {
    return std::nullopt;
  }
  Excerpt excerpt(body);
  excerpt.CopyWhatLeadsTo(results);
  Graph& graph = excerpt.GetGraph();
  for (const Value* result : results) {
    const std::string name = Format("invariant {}", graph.OutputPorts().size());
    graph.AddOutput(name, excerpt.CopyOf(result));
    body.ReplaceUses(result, body.AddInput({result->Name(), result->Info()}));
  }
  return std::move(graph);
}

}  // namespace tenon
