#include "cpu/kernels/pair_table.h"
#include "cpu/kernels/products/pair_windows.h"

namespace tenon::cpu::avx512 {

const KernelTable& Kernels() {
  static const KernelTable kTable = [] {
    KernelTable table = WithFamilies(kPairProducts);
    table.integer_windows = kPairWindows;
    table.small_groups_gemm = avx2::Kernels().small_groups_gemm;
    return table;
  }();
  return kTable;
}

}  // namespace tenon::cpu::avx512
