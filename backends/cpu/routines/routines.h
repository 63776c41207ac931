// The operators that this back end runs. Each is defined in its family's file.
#pragma once

#include "cpu/routine.h"

namespace tenon::cpu {

extern const Implementation kConvolution;
extern const Implementation kMatMul;
/// `Unary` and `Clamp`.
extern const Implementation kActivation;
extern const Implementation kBinary;
extern const Implementation kQuantize;
extern const Implementation kDequantize;
extern const Implementation kCast;
extern const Implementation kPooling;
extern const Implementation kReduce;
extern const Implementation kArgReduce;
extern const Implementation kSoftmax;
extern const Implementation kResize;
extern const Implementation kTranspose;
extern const Implementation kConcat;
extern const Implementation kSplit;
extern const Implementation kSlice;
extern const Implementation kPad;
extern const Implementation kExpand;
extern const Implementation kGather;
extern const Implementation kReshape;
/// `Shape` and `Rank`.
extern const Implementation kShapeQuery;
/// The kernel of the operator's definition, for those that `SharesKernel` lists.
extern const Implementation kSharedKernel;

bool SharesKernel(const Operator& op);

/// Null for an operator that has none.
const Implementation* FindImplementation(const Operator& op);

/// Whether the layer is a convolution whose groups have one input channel each.
bool IsDepthwise(const Layer& layer);

}  // namespace tenon::cpu
