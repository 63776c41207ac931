#include "cpu/kernels/depthwise/float_depthwise.h"
#include "cpu/kernels/families.h"

namespace tenon::cpu::TENON_ISA {

constexpr DepthwiseKernel kFloatDepthwise = kSlidingDepthwise<FloatTaps>;

}  // namespace tenon::cpu::TENON_ISA
