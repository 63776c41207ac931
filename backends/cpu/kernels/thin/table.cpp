#include "cpu/kernels/families.h"
#include "cpu/kernels/thin/thin_convolution.h"

namespace tenon::cpu::TENON_ISA {

// Four lanes are seldom idle, and NEON's GEMM multiplies by lane, which these tiles do not.
constexpr ThinKernel kThinConvolution = kLanes >= 8 ? kThinKernel : kNoThinKernel;

}  // namespace tenon::cpu::TENON_ISA
