#pragma once

#include <string_view>
#include <vector>

#include "cpu/kernels/kernel_table.h"
#include "cpu/machine/machine.h"

namespace tenon::cpu {

struct InstructionSet {
  std::string_view name;
  Features needs;
  /// Those of a usual core that has no better set.
  Rates rates;
  const KernelTable& (*kernels)();
};

/// Those that the machine has, from the least capable up to the one that `TENON_CPU_ISA` names.
/// Throws if it names none of this build's.
std::vector<InstructionSet> AvailableInstructionSets(const Machine& machine);

/// The best of those. It sets the machine's rates.
const InstructionSet& ChooseInstructionSet(Machine& machine);

}  // namespace tenon::cpu
