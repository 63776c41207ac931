#include "cpu/kernels/avx2/quad_gemm.h"
#include "cpu/kernels/common_table.h"

namespace tenon::cpu::avx2 {

const KernelTable& Kernels() {
  static constexpr KernelTable kTable = [] {
    KernelTable table = kCommonTable;
    table.integer_gemm = kQuadGemm;
    return table;
  }();
  return kTable;
}

}  // namespace tenon::cpu::avx2
