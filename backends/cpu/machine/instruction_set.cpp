#include "cpu/machine/instruction_set.h"

#include <algorithm>
#include <array>
#include <cstdlib>

#include "base/check.h"
#include "base/fork.h"

namespace tenon::cpu {
namespace {

using namespace feature;

/// From the least capable to the most.
constexpr std::array kInstructionSets = {
    InstructionSet{"portable", 0, {4, 8}, portable::Kernels},
#if defined(__x86_64__)
    InstructionSet{"avx2", kAvx2, {16, 32}, avx2::Kernels},
    InstructionSet{"avx_vnni", kAvx2 | kAvxVnni, {16, 64}, avx_vnni::Kernels},
    InstructionSet{"avx512", kAvx2 | kAvx512, {32, 48}, avx512::Kernels},
    InstructionSet{"avx512_vnni", kAvx2 | kAvx512 | kAvx512Vnni, {32, 128}, avx512_vnni::Kernels},
#elif defined(__aarch64__)
    InstructionSet{"neon", 0, {8, 8}, neon::Kernels},
    InstructionSet{"neon_dot", kDot, {8, 32}, neon_dot::Kernels},
    InstructionSet{"neon_i8mm", kDot | kI8mm, {8, 64}, neon_i8mm::Kernels},
#endif
};

std::span<const InstructionSet> SetsUpToCap() {
  const char* cap = std::getenv("TENON_CPU_ISA");
  if (cap == nullptr || *cap == '\0') {
    return kInstructionSets;
  }
  const auto* last = std::ranges::find(kInstructionSets, cap, &InstructionSet::name);
  if (last == kInstructionSets.end()) {
    std::array<std::string_view, kInstructionSets.size()> names;
    std::ranges::transform(kInstructionSets, names.begin(), &InstructionSet::name);
    Fail(ErrorCode::InvalidArgument,
         "TENON_CPU_ISA is '{}', which is not an instruction set; unset it, or use one of: {}", cap,
         Join(names));
  }
  return {kInstructionSets.begin(), last + 1};
}

}  // namespace

// The tables are static variables, and are made in these two.

std::vector<InstructionSet> AvailableInstructionSets(const Machine& machine) {
  const ForkDelay no_fork;
  std::vector<InstructionSet> sets;
  for (const InstructionSet& set : SetsUpToCap()) {
    if ((set.needs & ~machine.features) == 0) {
      sets.push_back(set);
      set.kernels();
    }
  }
  return sets;
}

const InstructionSet& ChooseInstructionSet(Machine& machine) {
  const ForkDelay no_fork;
  const std::span<const InstructionSet> sets = SetsUpToCap();
  const InstructionSet& best = *std::find_if(
      sets.rbegin(), sets.rend(),
      [&](const InstructionSet& set) { return (set.needs & ~machine.features) == 0; });
  best.kernels();
  machine.rates = best.rates;
  return best;
}

}  // namespace tenon::cpu
