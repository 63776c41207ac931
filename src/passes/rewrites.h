// The rewrites. Each leaves the graph's results as they were, apart from float rounding, and does
// nothing where it cannot prove that. One that takes a layer tries to replace it, and is offered
// each layer once, in the order of execution.
#pragma once

#include "graph/constant_views.h"
#include "graph/graph.h"
#include "passes/widening.h"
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

/// Where a `Concat` has all the parts of a `Split` in their order, it takes their whole, which can
/// then be computed in its place.
void ConcatenateWholeForParts(Graph& graph, const Layer& layer);

void MergeClamps(Graph& graph, const Layer& layer);

/// Finds SiLU, GELU, hard swish and hard sigmoid where they are spelled out in simpler layers.
void RecognizeActivation(Graph& graph, const Layer& layer);

/// Finds softmax and its logarithm where they are spelled out. One layer is also more precise.
void RecognizeSoftmax(Graph& graph, const Layer& layer);

/// Finds layer and root-mean-square normalization over the last axis, and instance normalization.
void RecognizeNormalization(Graph& graph, const Layer& layer);

/// Finds group normalization, and takes away its reshapes, which would hold it to channels first.
void RecognizeGroupNormalization(Graph& graph, const Layer& layer);

/// Finds attention at its second product, with the scales, masks and transposes around it.
void RecognizeAttention(Graph& graph, const Layer& layer);

/// Finds the product of dynamically quantized data, from its centering to its scale.
void RecognizeDynamicProduct(Graph& graph, const Layer& layer);

/// Makes a constant that is added to each channel of such a product its bias.
void FoldDynamicBias(Graph& graph, const Layer& layer);

/// Of the layers that quantize one value dynamically in one way, only the first stays.
void ShareDynamicQuantize(Graph& graph, const Layer& layer);

/// Transposes the floats, and not the bytes that they become, so that the transpose may cancel.
void RaiseTransposeAboveQuantize(Graph& graph, const Layer& layer);

/// A dynamic-range TFLite model leaves it to the runtime whether a product's data is quantized.
/// This keeps the data in floats where a device would take that product, as LiteRT's GPU delegate
/// does.
void ComputeDynamicRangeInFloats(Graph& graph, const LayerFilter& stays_on_host);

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

/// Shuffles the channels of a channels-first image as its last axis, between transposes that the
/// layout of its neighbours can then cancel.
void ShuffleChannelsLast(Graph& graph, const Layer& layer);

/// Moves a transpose past the reshapes that read it, and makes one of two with reshapes between.
void MoveTransposePastReshapes(Graph& graph, const Layer& layer);

/// Transposes the parts in place of the whole, where a tensor is only transposed to be taken apart,
/// as into queries, keys and values.
void MoveTransposeToParts(Graph& graph, const Layer& layer);

/// Lets a `MatMul` read its right side before a transpose of its matrices.
void TakeTransposeIntoProduct(Graph& graph, const Layer& layer);

/// Runs groups of layers in another order of axes, where the transposes around them then cancel.
void ChooseLayouts(Graph& graph);

/// Makes zero padding part of the convolution or average pooling that reads it.
void FoldPadding(Graph& graph, const Layer& layer);

/// Folds arithmetic by a constant for each channel into the `Convolution` or `MatMul` before it.
void FoldChannelArithmetic(Graph& graph, const Layer& layer);

/// Moves an activation, or arithmetic by a constant, next to the layer that it may fuse with.
void MoveElementwiseBeforeReshapes(Graph& graph, const Layer& layer);

/// Makes x + x * gate into x * (1 + gate), where the gate is the smaller tensor.
void FactorGatedResidual(Graph& graph, const Layer& layer);

/// Moves a `Slice` or a `Gather` of a few rows up, past the layers that compute each row alone.
void ComputeOnlyPickedRows(Graph& graph, const Layer& layer);

/// Moves pointwise convolutions before the upsampling that they read, or that gives a part of it.
void ConvolveBeforeUpsampling(Graph& graph, const Layer& layer);

/// Makes one of the products that read the same tensor and have constant weights.
void JoinSiblingProducts(Graph& graph, const Layer& layer);

/// Makes a transposed convolution along one axis a plain one, whose channels are its phases.
void ConvolveSubpixels(Graph& graph, const FiniteTest& is_finite);

}  // namespace tenon
