// Every operator that Tenon defines.
//
// Operators work on real numbers: a quantized input stands for the numbers that it encodes, and the
// result is stored in the layer's output encoding, which is input 0's unless the layer names one.
// Operators that only move data keep the encoding. Negative axes count from the last. Shapes, axes
// and indices that arrive as inputs are int32 or int64 tensors.
//
// Python's `tenon.ops` is made from these headers, with their defaults and their `///` comments.
#pragma once

#include "tenon/ops/assertion.h"
#include "tenon/ops/bits.h"
#include "tenon/ops/control.h"
#include "tenon/ops/conversion.h"
#include "tenon/ops/convolution.h"
#include "tenon/ops/cumulative.h"
#include "tenon/ops/detection.h"
#include "tenon/ops/elementwise.h"
#include "tenon/ops/fourier.h"
#include "tenon/ops/indexing.h"
#include "tenon/ops/linear_algebra.h"
#include "tenon/ops/logic.h"
#include "tenon/ops/matmul.h"
#include "tenon/ops/movement.h"
#include "tenon/ops/pooling.h"
#include "tenon/ops/quantization.h"
#include "tenon/ops/random.h"
#include "tenon/ops/recurrent.h"
#include "tenon/ops/reduction.h"
#include "tenon/ops/reshaping.h"
#include "tenon/ops/resize.h"
#include "tenon/ops/sampling.h"
#include "tenon/ops/selection.h"
#include "tenon/ops/sequencing.h"

namespace tenon::ops {

template <OperatorDescriptor... Descriptors>
struct List {};

/// For code that treats all operators alike, by their fields.
using All = List<ArgReduce, Assert, Binary, Bitcast, Cast, Clamp, Compare, Concat, Convolution,
                 CumulativeReduce, CumulativeSum, Dequantize, DequantizeLinear, DequantizePacked,
                 DetectionPostProcess, Determinant, Expand, Flatten, FourierTransform, Gather,
                 GatherElements, GatherNd, GridSample, Gru, If, LinearAttention, Loop, Lstm, MatMul,
                 MaxPoolingIndices, NonMaxSuppression, NonZero, PackCodes, Pad, Pooling, Quantize,
                 QuantizeLinear, Random, RandomBits, Range, Rank, Reduce, RegionPooling,
                 Reinterpret, Reshape, Resize, Rnn, ScatterElements, ScatterNd, Select, Shape,
                 Slice, Softmax, Split, Squeeze, Tile, TopK, Transpose, TransposedConvolution,
                 Unary, Unique, UnpackCodes, Unsqueeze>;

}  // namespace tenon::ops
