// The kernels that are written once for every instruction set. A set's own table starts from these,
// and replaces the entries that it can do better.
#pragma once

#include "cpu/kernels/depthwise/float_depthwise.h"
#include "cpu/kernels/depthwise/pair_depthwise.h"
#include "cpu/kernels/peaks.h"
#include "cpu/kernels/products/float_gemm.h"
#include "cpu/kernels/products/float_winograd.h"
#include "cpu/kernels/products/narrow_gemm.h"
#include "cpu/kernels/products/pair_gemm.h"
#include "cpu/kernels/products/pair_winograd.h"
#include "cpu/kernels/products/recurrent.h"
#include "cpu/kernels/products/scaled_gemm.h"
#include "cpu/kernels/products/small_groups.h"
#include "cpu/kernels/products/unpacked_gemm.h"
#include "cpu/kernels/products/wide_products.h"
#include "cpu/kernels/rows/blend.h"
#include "cpu/kernels/rows/casts.h"
#include "cpu/kernels/rows/channelwise.h"
#include "cpu/kernels/rows/extremes.h"
#include "cpu/kernels/rows/normalization.h"
#include "cpu/kernels/rows/reduction.h"
#include "cpu/kernels/rows/rotation.h"
#include "cpu/kernels/rows/softmax.h"

namespace tenon::cpu::TENON_ISA {

inline constexpr KernelTable kCommonTable{
    .float_gemm = kFloatGemm,
    .narrow_float_gemm = kNarrowGemm,
    .small_groups_gemm = kSmallGroups,
    .integer_gemm = kPairGemm,
    .float_depthwise = kSlidingDepthwise<FloatTaps>,
    .integer_depthwise = kPairDepthwise,
    .float_channelwise = kFloatChannelwise,
    .integer_channelwise = kIntegerChannelwise,
    .float_winograd = {FloatWinograd<TwoByThree>::kKernel, FloatWinograd<FourByThree>::kKernel},
    .integer_winograd = PairWinograd::kKernel,
    .recurrent = kRecurrentKernels,
    .half_weight_gemm = kScaledGemm<16>,
    .byte_weight_gemm = kScaledGemm<8>,
    .nibble_weight_gemm = kScaledGemm<4>,
    .wide_gemm = kWideGemm<1>,
    .short_weight_gemm = kWideGemm<2>,
    .wide_depthwise = kWideDepthwise<1>,
    .short_weight_depthwise = kWideDepthwise<2>,
    .activate = Activate,
    .combine_floats = CombineFloats,
    .combine_bytes = CombineBytes,
    .quantize = Quantize,
    .dequantize = Dequantize,
    .requantize = Requantize,
    .convert = ConvertRows,
    .find_cast = FindCast,
    .find_comparison = FindComparison,
    .find_integer_function = FindIntegerFunction,
    .find_selection = FindSelection,
    .reduce_floats = ReduceFloats,
    .reduce_bytes = ReduceBytes,
    .find_largest_byte = FindLargestByte,
    .find_extreme_floats = FindExtremeFloats,
    .softmax = Softmax,
    .weigh_scores = WeighScores,
    .normalize = NormalizeRows,
    .rotate = RotateRows,
    .multiply_unpacked = MultiplyUnpacked,
    .blend = BlendSlices,
    .transpose_words = TransposeWords,
    .spin_floats = SpinFloats,
    .spin_bytes = SpinPairs};

}  // namespace tenon::cpu::TENON_ISA
