#include "cpu/instruction_set.h"

#include <algorithm>
#include <array>
#include <cstdlib>

#include "base/check.h"

namespace tenon::cpu {
namespace {

/// From the least capable to the most.
constexpr std::array kInstructionSets = {
    InstructionSet{"portable", [] { return true; }, portable::Kernels},
#if defined(__x86_64__)
    InstructionSet{"avx2",
                   [] { return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"); },
                   avx2::Kernels},
#endif
};

}  // namespace

const InstructionSet& ChooseInstructionSet() {
  auto best = kInstructionSets.rbegin();
  if (const char* cap = std::getenv("TENON_CPU_ISA"); cap != nullptr && *cap != '\0') {
    best = std::ranges::find(best, kInstructionSets.rend(), cap, &InstructionSet::name);
    if (best == kInstructionSets.rend()) {
      std::array<std::string_view, kInstructionSets.size()> names;
      std::ranges::transform(kInstructionSets, names.begin(), &InstructionSet::name);
      Fail(ErrorCode::InvalidArgument,
           "TENON_CPU_ISA is '{}', which is not an instruction set; unset it, or use one of: {}",
           cap, Join(names));
    }
  }
  return *std::find_if(best, kInstructionSets.rend(),
                       [](const InstructionSet& set) { return set.is_available(); });
}

}  // namespace tenon::cpu
