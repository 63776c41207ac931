#include "cpu/kernels/depthwise/walking_depthwise.h"
#include "cpu/kernels/families.h"

namespace tenon::cpu::TENON_ISA {

constexpr DepthwiseKernel kFloatDepthwise = [] {
  DepthwiseKernel kernel = kSlidingDepthwise<FloatTaps>;
  kernel.run = RunFloatDepthwise;
  return kernel;
}();

}  // namespace tenon::cpu::TENON_ISA
