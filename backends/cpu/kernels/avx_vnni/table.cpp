#include "cpu/kernels/vnni.h"

namespace tenon::cpu::avx_vnni {

const KernelTable& Kernels() {
  static const KernelTable kTable = WithVnni(avx2::Kernels());
  return kTable;
}

}  // namespace tenon::cpu::avx_vnni
