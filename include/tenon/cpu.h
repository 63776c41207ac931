// What this machine's processor can do for the `cpu` back end.
#pragma once

#include <string>
#include <vector>

#include "tenon/export.h"

namespace tenon {

/// The most that one core does in an instruction set, in operations a second. A multiply-add counts
/// as two.
struct CpuPeak {
  /// As `TENON_CPU_ISA` takes it.
  std::string instruction_set;
  double float32 = 0;
  double int8 = 0;
};

/// Times the calling thread's core, for about 40 ms in each instruction set that it has and that
/// `TENON_CPU_ISA` allows. The last is the one that engines use.
TENON_API std::vector<CpuPeak> MeasureCpuPeaks();

}  // namespace tenon
