// The integer products that any instruction set can do, on pairs of int16. A set's own table starts
// from these, and replaces the entries that it can do better.
#pragma once

#include "cpu/kernels/depthwise/pair_depthwise.h"
#include "cpu/kernels/families.h"
#include "cpu/kernels/peaks.h"
#include "cpu/kernels/products/pair_gemm.h"
#include "cpu/kernels/products/pair_winograd.h"
#include "cpu/kernels/products/wide_products.h"
#include "cpu/kernels/rows/channelwise.h"

namespace tenon::cpu::TENON_ISA {

inline constexpr IntegerProductTable kPairProducts{.integer_gemm = kPairGemm,
                                                   .integer_depthwise = kPairDepthwise,
                                                   .integer_channelwise = kIntegerChannelwise,
                                                   .integer_winograd = PairWinograd::kKernel,
                                                   .wide_gemm = kWideGemm<1>,
                                                   .short_weight_gemm = kWideGemm<2>,
                                                   .wide_depthwise = kWideDepthwise<1>,
                                                   .short_weight_depthwise = kWideDepthwise<2>,
                                                   .spin_bytes = SpinPairs};

}  // namespace tenon::cpu::TENON_ISA
