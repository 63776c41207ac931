// The rewrites. Each leaves the graph's results as they were, apart from float rounding, and does
// nothing where it cannot prove that. One that takes a layer tries to replace it, and is offered
// each layer once, in the order of execution.
#pragma once

#include "graph/graph.h"
#include "tenon/ops/elementwise.h"

namespace tenon {

// The words of the formulas that rewrites look for.
using enum ops::BinaryFunction;

struct Rewrite {
  void (*apply)(Graph& graph, const Layer& layer);
  /// False if the graph has none of the layers that it looks for.
  bool may_apply = true;
};

/// One walk over the layers that have an input 0 and an output. Each is offered to the rewrites
/// until one replaces it.
void Sweep(Graph& graph, std::initializer_list<Rewrite> rewrites);

/// Makes float layers between `Dequantize` and `Quantize` work on the quantized tensors, which may
/// move a result by one step. It must see the layers that compute constants.
void FuseQuantization(Graph& graph);

/// Bypasses a layer whose output is its input.
void DropIdentity(Graph& graph, const Layer& layer);

/// Makes one layer of two reshapes, or of two `Reinterpret`s.
void MergeReshapes(Graph& graph, const Layer& layer);

void MergeClamps(Graph& graph, const Layer& layer);

/// Finds SiLU, GELU, hard swish and hard sigmoid where they are spelled out in simpler layers.
void RecognizeActivation(Graph& graph, const Layer& layer);

/// Finds softmax and its logarithm where they are spelled out. One layer is also more precise.
void RecognizeSoftmax(Graph& graph, const Layer& layer);

/// Finds layer and root-mean-square normalization over the last axis.
void RecognizeNormalization(Graph& graph, const Layer& layer);

/// Finds attention at its second product, with the scales, masks and transposes around it.
void RecognizeAttention(Graph& graph, const Layer& layer);

/// Finds the product of dynamically quantized data, from its centering to its scale and bias.
void RecognizeDynamicMatMul(Graph& graph, const Layer& layer);

/// Makes one `ops::Sizes` of each chain of layers that computes sizes. It reads the tensors where
/// those first appear, so fewer have a use that keeps them from fusing, and equal lists are shared.
void FoldSizes(Graph& graph);

/// Drops the reshapes that only serve a product or a transpose, and gives one whose computed sizes
/// are its data's own a constant target.
void SimplifyReshape(Graph& graph, const Layer& layer);

/// Merges or cancels consecutive transposes, and shares equal ones.
void MergeTransposes(Graph& graph, const Layer& layer);

/// Makes `Sizes` read the input of a transpose, which may then have no other use.
void BypassTransposeForSizes(Graph& graph, const Layer& layer);

/// Replaces a transpose that only moves axes of size 1 with reshapes, which copy nothing.
void ReplaceTransposeWithReshapes(Graph& graph, const Layer& layer);

/// Runs groups of layers in another order of axes, where the transposes around them then cancel.
void ChooseLayouts(Graph& graph);

/// Makes zero padding part of the convolution or average pooling that reads it.
void FoldPadding(Graph& graph, const Layer& layer);

/// Folds arithmetic by a constant for each channel into the `Convolution` or `MatMul` before it.
void FoldChannelArithmetic(Graph& graph, const Layer& layer);

/// Makes a transposed convolution along one axis a plain one, whose channels are its phases.
void ConvolveSubpixels(Graph& graph, const Layer& layer);

}  // namespace tenon
