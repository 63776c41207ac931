// Which `Convolution` and `MatMul` layers have a kernel, and which kernel each gets.
#pragma once

#include "cpu/products/product_table.h"
#include "cpu/routine.h"
#include "tenon/ops/convolution.h"
#include "tenon/ops/matmul.h"

namespace tenon::cpu {

/// Judges the encodings of the data, the weights, the bias and the result.
Support SupportProducts(const Layer& layer);

/// The same for a routine that has only the float32 and 8-bit kernels. `depth`, the products in a
/// sum, may be unknown.
Support SupportFloatsOrBytes(const Layer& layer, int64_t depth);

const ProductKernels& KernelsFor(const Request& request);

/// For a matrix of `columns`, under rows whose segments have `segment_depth`.
const GemmKernel& GemmFor(const Request& request, int64_t columns, int64_t segment_depth);

/// The attributes of a `MatMul`, a `BlockMatMul` or a `DynamicMatMul`. Null for another operator.
const ops::MatMul* MatMulOf(const Layer& layer);

/// The attributes of a `Convolution` or a `DynamicConvolution`.
const ops::Convolution& ConvolutionOf(const Layer& layer);

}  // namespace tenon::cpu
