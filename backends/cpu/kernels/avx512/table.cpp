#include "cpu/kernels/common_table.h"

namespace tenon::cpu::avx512 {

const KernelTable& Kernels() {
  return kCommonTable;
}

}  // namespace tenon::cpu::avx512
