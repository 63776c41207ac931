#include "cpu/kernels/families.h"
#include "cpu/kernels/thin/thin_convolution.h"

namespace tenon::cpu::TENON_ISA {

constexpr ThinKernel kThinConvolution = kLanes >= 8 ? kThinKernel : ThinKernel{};

}  // namespace tenon::cpu::TENON_ISA
