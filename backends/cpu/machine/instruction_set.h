#pragma once

#include <span>
#include <string_view>

#include "cpu/kernels/kernel_table.h"

namespace tenon::cpu {

struct InstructionSet {
  std::string_view name;
  bool (*is_available)();
  const KernelTable& (*kernels)();
};

/// This build's, from the least capable up to the one that `TENON_CPU_ISA` names. Throws if it
/// names none of them.
std::span<const InstructionSet> AllowedInstructionSets();

/// The best of those that this processor has.
const InstructionSet& ChooseInstructionSet();

}  // namespace tenon::cpu
