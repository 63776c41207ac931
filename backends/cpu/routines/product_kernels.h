// Which `Convolution` and `MatMul` layers have a kernel, and which kernel each gets.
#pragma once

#include "cpu/routine.h"

namespace tenon::cpu {

/// How a product computes.
struct ProductKernels {
  std::string_view matmul_name;
  std::string_view convolution_name;
  std::string_view depthwise_name;
  GemmKernel KernelTable::* gemm;
  /// Null if there is none.
  DepthwiseKernel KernelTable::* depthwise;
};

/// Judges the encodings of the data, the weights, the bias and the result.
Support SupportProducts(const Layer& layer);

/// The same for a routine that has only the float32 and 8-bit kernels. `depth`, the products in a
/// sum, may be unknown.
Support SupportFloatsOrBytes(const Layer& layer, int64_t depth);

const ProductKernels& KernelsFor(const Request& request);

inline const GemmKernel& GemmFor(const Request& request) {
  return request.resources.kernels.*KernelsFor(request).gemm;
}

/// The attributes of a `MatMul` or of a `BlockMatMul`. Null for another operator.
const ops::MatMul* MatMulOf(const Layer& layer);

}  // namespace tenon::cpu
