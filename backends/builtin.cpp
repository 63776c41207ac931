#include <array>

#include "cpu/cpu_backend.h"
#include "reference/reference_backend.h"
#include "runtime/backend_discovery.h"

namespace tenon {

std::span<const BuiltinBackend> BuiltinBackends() {
  static constexpr std::array kBackends = {
      BuiltinBackend{"cpu", CreateCpuBackend},
      BuiltinBackend{"reference", CreateReferenceBackend},
  };
  return kBackends;
}

}  // namespace tenon
