#include "passes/optimize.h"

#include <algorithm>

#include "base/float16.h"
#include "ops/dynamic_products.h"
#include "ops/dynamic_quantization.h"
#include "ops/sizes.h"
#include "passes/rewrites.h"
#include "passes/tables.h"
#include "tenon/backend/fused_ops.h"
#include "tenon/ops.h"

namespace tenon {
namespace {

void Settle(Graph& graph) {
  graph.FoldConstants();
  graph.Tidy();
}

void Apply(Graph& graph, std::initializer_list<Rewrite> rewrites) {
  if (std::ranges::any_of(rewrites, &Rewrite::may_apply)) {
    Sweep(graph, rewrites);
    Settle(graph);
  }
}

/// The numbers in an activation's formula are known by how 16 bits round them, so this comes before
/// they are widened, and before the layers that compute constants are folded.
void RecognizeHalfActivation(Graph& graph, const Layer& layer) {
  if (IsHalf(layer.Output()->Info().type)) {
    RecognizeActivation(graph, layer);
  }
}

/// A new layout brings transposes to reshapes, and past those they meet other layers.
void CancelTransposes(Graph& graph) {
  // The rounds below would join a shuffle's new transposes to it again, unless they cancel first.
  const int unshuffled = graph.LayerCount();
  Apply(graph, {{ShuffleChannelsLast, graph.MayHave<ops::Convolution>()}});
  if (graph.LayerCount() > unshuffled) {
    ChooseLayouts(graph);
    Settle(graph);
    Apply(graph, {{MergeTransposes}});
  }
  constexpr int kMostRounds = 4;
  for (int round = 0; round < kMostRounds; ++round) {
    const int layers = graph.LayerCount();
    Apply(graph, {{MoveTransposeToParts}, {MoveTransposePastReshapes}});
    const bool has_moved = graph.LayerCount() > layers;
    if (round > 0 && !has_moved) {
      break;
    }
    Apply(graph, {{MergeTransposes, has_moved}});
    ChooseLayouts(graph);
    Settle(graph);
    Apply(graph, {{MergeTransposes}, {BypassTransposeForSizes, graph.MayHave<ops::Sizes>()}});
  }
  Apply(graph, {{RecognizeAttention, graph.MayHave<ops::Attention>()},
                {TakeTransposeIntoProduct, graph.MayHave<ops::MatMul>()}});
}

void Simplify(Graph& graph, const RewriteOptions& options) {
  FuseQuantization(graph);
  Settle(graph);
  FoldSizes(graph);
  Settle(graph);
  const bool has_sizes = graph.MayHave<ops::Sizes>();
  // A reader's transposes of weights have been folded by now, and may have been the only ones.
  const bool has_transposes = std::ranges::any_of(
      graph.Layers(), [](const Layer* layer) { return layer->Op().Is<ops::Transpose>(); });
  const bool has_arithmetic = graph.MayHave<ops::Binary>();
  Apply(graph, {{SimplifyReshape, has_sizes}});
  Apply(graph, {{DropIdentity}, {MergeTransposes, has_transposes}});
  Apply(graph, {{RecognizeAttention, graph.MayHave<ops::Softmax, ops::Attention>()},
                {RaiseTransposeAboveQuantize, graph.MayHave<ops::DynamicQuantize>()},
                {RecognizeDynamicProduct, graph.MayHave<ops::DequantizeLinear>()}});
  Apply(graph, {{RecognizeGroupNormalization, has_transposes && graph.MayHave<ops::Reduce>()}});
  if (has_transposes) {
    CancelTransposes(graph);
  }
  // With the transposes gone, layers meet their true neighbours.
  Apply(graph, {{MergeClamps, graph.MayHave<ops::Clamp>()},
                {RecognizeActivation, has_arithmetic},
                {RecognizeSoftmax, graph.MayHave<ops::Reduce>()},
                {RecognizeNormalization, graph.MayHave<ops::Reduce>()},
                {FoldPadding, graph.MayHave<ops::Pad>()}});
  const auto has_reshapes = [&] {
    return graph.MayHave<ops::Reshape, ops::Flatten, ops::Squeeze, ops::Unsqueeze>();
  };
  Apply(graph,
        {{MoveElementwiseBeforeReshapes, has_reshapes()}, {FactorGatedResidual, has_arithmetic}});
  Apply(graph,
        {{FoldChannelArithmetic, has_arithmetic}, {ReplaceTransposeWithReshapes, has_transposes}});
  if (graph.MayHave<ops::TransposedConvolution>()) {
    ConvolveSubpixels(graph, options.is_finite);
    Settle(graph);
  }
  Apply(graph, {{MergeReshapes, has_reshapes() || graph.MayHave<ops::Reinterpret>()}});
  Apply(graph, {{ConcatenateWholeForParts, graph.MayHave<ops::Split>()}, {DropIdentity}});
  Apply(graph, {{ShareDynamicQuantize, graph.MayHave<ops::DynamicQuantize>()},
                {FoldDynamicBias, graph.MayHave<ops::DynamicMatMul, ops::DynamicConvolution>()}});
  Apply(graph,
        {{ComputeOnlyPickedRows, graph.MayHave<ops::Slice, ops::Gather>()},
         {ConvolveBeforeUpsampling, options.regroups_weights && graph.MayHave<ops::Resize>()}});
  Apply(graph, {{JoinSiblingProducts, options.regroups_weights}});
}

}  // namespace

void Sweep(Graph& graph, std::initializer_list<Rewrite> rewrites) {
  for (const Layer* layer : graph.Layers()) {
    if (layer->Input(0) == nullptr || layer->Outputs().empty()) {
      continue;
    }
    for (const Rewrite& rewrite : rewrites) {
      if (rewrite.may_apply && !graph.IsRemoved(*layer)) {
        rewrite.apply(graph, *layer);
      }
    }
  }
}

void Optimize(Graph& graph, const RewriteOptions& options) {
  graph.Tidy();
  options.prepare(graph);
  ComputeDynamicRangeInFloats(graph, options.widens);
  if (options.optimize) {
    Sweep(graph, {{RecognizeHalfActivation}});
    graph.Tidy();
    WidenHalves(graph, options.widens);
    options.prepare(graph);
    Simplify(graph, options);
    TabulateFunctions(graph, options.widens);
  }
  // A back end may refuse a rewritten layer whose parts it would have taken.
  WidenHalves(graph, options.widens);
  Settle(graph);
}

}  // namespace tenon
