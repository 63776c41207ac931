#include "passes/optimize.h"

#include "passes/rewrites.h"

namespace tenon {
namespace {

using Rewrite = void (*)(Graph& graph, const Layer& layer);

void Settle(Graph& graph) {
  graph.FoldConstants();
  graph.Tidy();
}

/// One walk over the graph. A layer is offered to each rewrite until one replaces it.
void Apply(Graph& graph, std::initializer_list<Rewrite> rewrites) {
  for (const Layer* layer : graph.Layers()) {
    for (const Rewrite rewrite : rewrites) {
      if (!graph.IsRemoved(*layer) && !layer->Inputs().empty() && !layer->Outputs().empty()) {
        rewrite(graph, *layer);
      }
    }
  }
  Settle(graph);
}

}  // namespace

void Optimize(Graph& graph) {
  FuseQuantization(graph);
  Settle(graph);
  SimplifySizes(graph);
  Settle(graph);
  Apply(graph, {DropIdentity, MergeTransposes, BypassTransposeForShape});
  Apply(graph, {RecognizeAttention, RecognizeDynamicMatMul});
  ChooseLayouts(graph);
  Settle(graph);
  Apply(graph, {MergeTransposes, BypassTransposeForShape});
  // With the transposes gone, layers meet their true neighbours.
  Apply(graph,
        {MergeClamps, RecognizeActivation, RecognizeSoftmax, RecognizeNormalization, FoldPadding});
  Apply(graph, {FoldChannelArithmetic, ReplaceTransposeWithReshapes});
  Apply(graph, {MergeReshapes});
  Apply(graph, {DropIdentity});
}

}  // namespace tenon
