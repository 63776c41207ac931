// The outputs of a convolution, along one axis, in sets that meet the same taps.
#pragma once

#include <cstdint>

#include "base/memory_budget.h"
#include "tenon/backend/geometry.h"

namespace tenon::cpu {

/// Along one axis, `count` outputs from `first`, `step` apart. A tap of the n-th of them reads the
/// input at n * `source_step` + its offset.
struct AxisPhase {
  struct Tap {
    int64_t index;
    int64_t offset;
  };

  int64_t first = 0;
  int64_t count = 0;
  int64_t step = 1;
  int64_t source_step = 1;
  BudgetedVector<Tap> taps{};
};

BudgetedVector<AxisPhase> ForwardPhases(const WindowAxis& axis);

/// Phases are in the order of the result before its padding is cut, which no shape changes.
BudgetedVector<AxisPhase> TransposedPhases(const WindowAxis& axis);

/// A transposed convolution's phase from its output `first` on, with only the taps that reach the
/// `input` elements of the data, for as long as those stay the same.
AxisPhase PresentTapsFrom(const AxisPhase& phase, int64_t first, int64_t input);

}  // namespace tenon::cpu
