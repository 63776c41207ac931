#include "cpu/kernels/pair_table.h"
#include "cpu/kernels/products/pair_windows.h"

namespace tenon::cpu::portable {

const KernelTable& Kernels() {
  static const KernelTable kTable = [] {
    KernelTable table = WithFamilies(kPairProducts);
    table.integer_windows = kPairWindows;
    return table;
  }();
  return kTable;
}

}  // namespace tenon::cpu::portable
