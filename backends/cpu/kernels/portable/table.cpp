#include "cpu/kernels/pair_table.h"

namespace tenon::cpu::portable {

const KernelTable& Kernels() {
  static const KernelTable kTable = WithFamilies(kPairProducts);
  return kTable;
}

}  // namespace tenon::cpu::portable
