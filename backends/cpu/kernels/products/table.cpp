#include "cpu/kernels/families.h"
#include "cpu/kernels/peaks.h"
#include "cpu/kernels/products/attention.h"
#include "cpu/kernels/products/float_gemm.h"
#include "cpu/kernels/products/float_winograd.h"
#include "cpu/kernels/products/recurrent.h"
#include "cpu/kernels/products/scaled_gemm.h"
#include "cpu/kernels/products/skinny_gemm.h"
#include "cpu/kernels/products/small_groups.h"
#include "cpu/kernels/products/unpacked_gemm.h"
#include "cpu/kernels/rows/channelwise.h"

namespace tenon::cpu::TENON_ISA {

constexpr FloatProductTable kFloatProducts{
    .float_gemm = kFloatGemm,
    .two_panel_float_gemm = TwoPanelGemm(),
    .skinny_float_gemm = kSkinnyGemm,
    // Networks have groups of up to eight channels, so a set with more lanes borrows this kernel.
    .small_groups_gemm = kLanes <= 8 ? kSmallGroups : GemmKernel{},
    .float_channelwise = kFloatChannelwise,
    .float_winograd = {kSquareWinograd<TwoByThree>, kSquareWinograd<ToomCook<4, 3>>,
                       kLineWinograd<7, 2>, kLineWinograd<4, 3>, kLineWinograd<6, 3>,
                       kLineWinograd<4, 5>, kLineWinograd<6, 5>, kLineWinograd<5, 6>,
                       kLineWinograd<4, 7>},
    .recurrent = kRecurrentKernels,
    .half_weight_gemm = kScaledGemm<16>,
    .byte_weight_gemm = kScaledGemm<8>,
    .nibble_weight_gemm = kScaledGemm<4>,
    .multiply_unpacked = MultiplyUnpacked,
    .attention = kAttentionKernel,
    .spin_floats = SpinFloats};

}  // namespace tenon::cpu::TENON_ISA
