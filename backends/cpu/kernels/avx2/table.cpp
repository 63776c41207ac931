#include "cpu/kernels/avx2/quad_gemm.h"
#include "cpu/kernels/pair_table.h"

namespace tenon::cpu::avx2 {

const KernelTable& Kernels() {
  static constexpr IntegerProductTable kIntegers = [] {
    IntegerProductTable table = kPairProducts;
    table.integer_gemm = kQuadGemm;
    table.integer_windows = kQuadWindows;
    table.spin_bytes = [](int64_t turns) {
      return SpinMultipliers<Ints>(
          turns, 4 * kLanes, [](Ints& sum, Ints a, Ints b) { sum = AddQuadProducts(sum, a, b); });
    };
    return table;
  }();
  static const KernelTable kTable = WithFamilies(kIntegers);
  return kTable;
}

}  // namespace tenon::cpu::avx2
