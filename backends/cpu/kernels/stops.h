// Where a kernel lets a run stop, in work that its routine cannot divide.
#pragma once

#include "base/interruption.h"
#include "cpu/kernels/vector.h"

namespace tenon::cpu::TENON_ISA {

inline constexpr int64_t kStepsBetweenStops = int64_t{1} << 18;

/// For a loop along one row, whose positions include the multiples of `kStepsBetweenStops`.
[[gnu::always_inline]] inline void AllowStopAt(int64_t position) {
  if (position % kStepsBetweenStops == 0 && position > 0) [[unlikely]] {
    CheckForStop();
  }
}

/// For a loop that is at one of a series of parts, such as a matrix's panels, of `steps` each.
inline void AllowStopAtPart(int64_t part, int64_t steps) {
  if (part > 0 && part * steps % kStepsBetweenStops < steps) [[unlikely]] {
    CheckForStop();
  }
}

}  // namespace tenon::cpu::TENON_ISA
