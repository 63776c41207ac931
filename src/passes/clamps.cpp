#include <algorithm>

#include "passes/match.h"
#include "passes/rewrites.h"

namespace tenon {

void MergeClamps(Graph& graph, const Layer& layer) {
  const auto* second = layer.Op().If<ops::Clamp>();
  const Layer* before = match::Producer<ops::Clamp>(layer.Input(0));
  // Within one encoding, rounding the value between the two commutes with clamping it.
  if (second == nullptr || before == nullptr || layer.Input(0)->SoleConsumer() == nullptr ||
      !match::KeepsEncoding(layer) || !match::KeepsEncoding(*before)) {
    return;
  }
  const auto apply_second = [&](float bound) {
    return std::min(std::max(bound, second->lowest), second->highest);
  };
  const auto& first = before->Op().As<ops::Clamp>();
  const ops::Clamp merged{apply_second(std::min(first.lowest, first.highest)),
                          apply_second(first.highest)};
  graph.BeginRewrite({before, &layer});
  graph.ReplaceUses(layer.Output(), graph.Add(merged, {before->Input(0)}));
}

}  // namespace tenon
