#include "passes/optimize.h"

#include "base/float16.h"
#include "passes/rewrites.h"
#include "tenon/ops/elementwise.h"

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

/// The numbers in an activation's formula are known by how 16 bits round them, so this comes before
/// they are widened. It leaves the layers that compute constants.
void RecognizeHalfActivations(Graph& graph) {
  for (const Layer* layer : graph.Layers()) {
    if (!graph.IsRemoved(*layer) && layer->Op().Is<ops::Binary>() &&
        IsHalf(layer->Output()->Info().type)) {
      RecognizeActivation(graph, *layer);
    }
  }
  graph.Tidy();
}

void Simplify(Graph& graph) {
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

}  // namespace

void Optimize(Graph& graph, const RewriteOptions& options) {
  graph.Tidy();
  if (options.optimize) {
    RecognizeHalfActivations(graph);
    WidenHalves(graph, options.widens);
    Simplify(graph);
  }
  // A back end may refuse a rewritten layer whose parts it would have taken.
  WidenHalves(graph, options.widens);
  Settle(graph);
}

}  // namespace tenon
