#include "cpu/kernels/vnni.h"

namespace tenon::cpu::avx512_vnni {

const KernelTable& Kernels() {
  static const KernelTable kTable = WithVnni(avx512::Kernels());
  return kTable;
}

}  // namespace tenon::cpu::avx512_vnni
