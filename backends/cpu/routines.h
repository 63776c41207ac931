// The operators that this back end runs. Each is defined in its family's file.
#pragma once

#include "cpu/routine.h"
#include "ops/generic_kernel.h"

namespace tenon::cpu {

extern const Implementation kConvolution;
/// `TransposedConvolution`, and the convolutions that `kConvolution` hands over.
extern const Implementation kPhasedConvolution;
extern const Implementation kMatMul;
extern const Implementation kDynamicMatMul;
extern const Implementation kDynamicConvolution;
extern const Implementation kDynamicQuantize;
extern const Implementation kAttention;
extern const Implementation kNormalize;
extern const Implementation kRotaryEmbedding;
/// `Rnn`, `Gru` and `Lstm`.
extern const Implementation kRecurrent;
/// `Unary` and `Clamp`.
extern const Implementation kActivation;
extern const Implementation kBinary;
extern const Implementation kCompare;
extern const Implementation kSelect;
/// `Quantize` and `Dequantize`.
extern const Implementation kConversion;
/// `QuantizeLinear` and `DequantizeLinear`.
extern const Implementation kLinearQuantization;
extern const Implementation kCast;
extern const Implementation kPooling;
extern const Implementation kPoolingIndices;
extern const Implementation kReduce;
extern const Implementation kArgReduce;
extern const Implementation kSoftmax;
extern const Implementation kResize;
extern const Implementation kFourierTransform;
extern const Implementation kGridSample;
extern const Implementation kRegionPooling;
extern const Implementation kSuppression;
extern const Implementation kDetectionPostProcess;
extern const Implementation kTopK;
extern const Implementation kTranspose;
extern const Implementation kConcat;
extern const Implementation kSplit;
extern const Implementation kSlice;
extern const Implementation kPad;
extern const Implementation kExpand;
extern const Implementation kTile;
extern const Implementation kGather;
/// `GatherElements` and `GatherNd`.
extern const Implementation kGatherSlices;
/// `ScatterElements` and `ScatterNd`.
extern const Implementation kScatter;
extern const Implementation kReshape;
/// `Shape` and `Rank`.
extern const Implementation kShapeQuery;
/// The kernel of the operator's definition, for those that `SharesKernel` lists, and for the types
/// that another's routine lacks.
extern const Implementation kSharedKernel;

bool SharesKernel(const Operator& op);

/// Null for an operator that has none.
const Implementation* FindImplementation(const Operator& op);

/// Whether the layer is a convolution whose groups have one input channel each.
bool IsDepthwise(const Layer& layer);
/// Whether a `Convolution` or a `Pooling` is of a kind that has strips, whatever its shapes.
bool ConvolvesInStrips(const Layer& layer);
bool PoolsInStrips(const Layer& layer);
/// Whether the kernel of a `Binary` layer bounds its results at no cost.
bool TakesClamp(const Layer& binary);
/// If the layer squares the differences of floats from their mean, and only a free mean over the
/// same axes reads those, that one. Otherwise null.
const Layer* FindVariance(const Layer& differences, const IsFree& is_free);

/// Whether a convolution with constant weights may take Winograd's method, for some shapes: over
/// two axes, or over one.
bool MaySuitWinograd(const Layer& layer);
bool MaySuitLineWinograd(const Layer& layer);
/// Null unless the convolution suits Winograd's method, and gains by it.
std::unique_ptr<Routine> PlanWinograd(const Request& request);
/// Runs a generic kernel on the pool. Tensors with gaps go through dense copies.
std::unique_ptr<Routine> PlanGeneric(std::string_view name, const Request& request,
                                     GenericKernel::Plan plan);

}  // namespace tenon::cpu
