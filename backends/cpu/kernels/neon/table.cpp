#include "cpu/kernels/neon/byte_depthwise.h"
#include "cpu/kernels/neon/byte_method.h"
#include "cpu/kernels/neon/byte_windows.h"
#include "cpu/kernels/pair_table.h"

namespace tenon::cpu::neon {
namespace {

int64_t SpinLongProducts(int64_t turns) {
  return SpinMultipliers<Ints>(turns, 16, [](Ints& sum, Ints a, Ints b) {
    Ints sums[1][1] = {{sum}};
    AddLongProducts({reinterpret_cast<Shorts>(a)}, {b}, sums);
    sum = sums[0][0];
  });
}

}  // namespace

const KernelTable& Kernels() {
  static constexpr IntegerProductTable kIntegers = [] {
    IntegerProductTable table = kPairProducts;
    table.integer_gemm = ByteGemm<LongMethod>::kKernel;
    table.integer_windows = ByteWindows<LongMethod>::Kernel();
    table.integer_depthwise = kSlidingDepthwise<ByteTaps>;
    // Winograd's products of 16 bits would take as long as the direct ones of 8.
    table.integer_winograd = {};
    table.spin_bytes = SpinLongProducts;
    return table;
  }();
  static const KernelTable kTable = WithFamilies(kIntegers);
  return kTable;
}

}  // namespace tenon::cpu::neon
