#include "cpu/kernels/depthwise/pair_depthwise.h"
#include "cpu/kernels/vnni.h"

namespace tenon::cpu::avx_vnni {

const KernelTable& Kernels() {
  static const KernelTable kTable = [] {
    KernelTable table = WithVnni(avx2::Kernels());
    table.integer_depthwise = kPairDepthwise;
    return table;
  }();
  return kTable;
}

}  // namespace tenon::cpu::avx_vnni
