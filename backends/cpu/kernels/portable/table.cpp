#include "cpu/kernels/common_table.h"

namespace tenon::cpu::portable {

const KernelTable& Kernels() {
  return kCommonTable;
}

}  // namespace tenon::cpu::portable
