#include <array>

#include "compile/backend_discovery.h"
#include "cpu/cpu_backend.h"
#include "reference/reference_backend.h"

namespace tenon {

std::span<const BuiltinBackend> BuiltinBackends() {
  static constexpr std::array kBackends = {
      BuiltinBackend{"cpu", CreateCpuBackend},
      BuiltinBackend{"reference", CreateReferenceBackend},
  };
  return kBackends;
}

}  // namespace tenon
