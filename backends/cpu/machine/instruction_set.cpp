#include "cpu/machine/instruction_set.h"

#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__aarch64__)
#include <sys/auxv.h>
#endif

#include <algorithm>
#include <array>
#include <cstdlib>

#include "base/check.h"
#include "base/fork.h"

namespace tenon::cpu {
namespace {

bool Always() {
  return true;
}

#if defined(__x86_64__)

#if defined(TENON_EMULATES_X86)
constexpr bool kEmulates = true;
#else
constexpr bool kEmulates = false;
#endif

/// EAX, EBX, ECX and EDX, for what not every compiler's `__builtin_cpu_supports` knows.
/// In a virtual machine, each call takes microseconds. A processor with AVX2 has leaves 1 and 7.
std::array<unsigned, 4> Identify(unsigned leaf, unsigned subleaf) {
  std::array<unsigned, 4> words{};
  __cpuid_count(leaf, subleaf, words[0], words[1], words[2], words[3]);
  return words;
}

bool HasAvx2() {
  static const bool kHas = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                           (Identify(1, 0)[2] & bit_F16C) != 0;
  return kHas;
}

bool HasAvxVnni() {
  static const bool kHas =
      HasAvx2() &&
      (kEmulates || (Identify(7, 0)[0] >= 1 && (Identify(7, 1)[0] & bit_AVXVNNI) != 0));
  return kHas;
}

bool HasAvx512() {
  return HasAvx2() &&
         (kEmulates || (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                        __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl")));
}

bool HasAvx512Vnni() {
  return HasAvx512() && (kEmulates || __builtin_cpu_supports("avx512vnni"));
}

#elif defined(__aarch64__)

// The kernel reports only what every core has.
bool HasDot() {
  return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0;
}

bool HasI8mm() {
  return HasDot() && (getauxval(AT_HWCAP2) & HWCAP2_I8MM) != 0;
}

#endif

/// From the least capable to the most.
constexpr std::array kInstructionSets = {
    InstructionSet{"portable", Always, portable::Kernels},
#if defined(__x86_64__)
    InstructionSet{"avx2", HasAvx2, avx2::Kernels},
    InstructionSet{"avx_vnni", HasAvxVnni, avx_vnni::Kernels},
    InstructionSet{"avx512", HasAvx512, avx512::Kernels},
    InstructionSet{"avx512_vnni", HasAvx512Vnni, avx512_vnni::Kernels},
#elif defined(__aarch64__)
    InstructionSet{"neon", Always, neon::Kernels},
    InstructionSet{"neon_dot", HasDot, neon_dot::Kernels},
    InstructionSet{"neon_i8mm", HasI8mm, neon_i8mm::Kernels},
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

// The answers and the tables are static variables, and are made in these two.

std::span<const InstructionSet> AllowedInstructionSets() {
  const ForkDelay no_fork;
  for (const InstructionSet& set : kInstructionSets) {
    if (set.is_available()) {
      set.kernels();
    }
  }
  return SetsUpToCap();
}

const InstructionSet& ChooseInstructionSet() {
  const ForkDelay no_fork;
  const std::span<const InstructionSet> sets = SetsUpToCap();
  const InstructionSet& best = *std::find_if(
      sets.rbegin(), sets.rend(), [](const InstructionSet& set) { return set.is_available(); });
  best.kernels();
  return best;
}

}  // namespace tenon::cpu
