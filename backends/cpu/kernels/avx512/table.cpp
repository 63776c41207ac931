#include "cpu/kernels/common_table.h"

namespace tenon::cpu::avx512 {

const KernelTable& Kernels() {
  static const KernelTable kTable = [] {
    KernelTable table = kCommonTable;
    // Networks have groups of up to eight channels, and a multiple of eight in all.
    table.small_groups_gemm = avx2::Kernels().small_groups_gemm;
    return table;
  }();
  return kTable;
}

}  // namespace tenon::cpu::avx512
