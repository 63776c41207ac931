#pragma once

#include <string_view>

#include "cpu/kernels/kernel_table.h"

namespace tenon::cpu {

struct InstructionSet {
  std::string_view name;
  bool (*is_available)();
  const KernelTable& (*kernels)();
};

/// The best one that this processor has, up to the one that `TENON_CPU_ISA` names. Throws if that
/// is not one of this build's.
const InstructionSet& ChooseInstructionSet();

}  // namespace tenon::cpu
