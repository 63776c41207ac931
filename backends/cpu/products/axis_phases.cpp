#include "cpu/products/axis_phases.h"

#include <algorithm>

#include "base/arithmetic.h"

namespace tenon::cpu {

BudgetedVector<AxisPhase> ForwardPhases(const WindowAxis& axis) {
  AxisPhase phase{.count = axis.output, .source_step = axis.stride};
  for (int64_t tap = 0; tap < axis.kernel; ++tap) {
    phase.taps.push_back({tap, axis.Source(0, tap)});
  }
  return {phase};
}

BudgetedVector<AxisPhase> TransposedPhases(const WindowAxis& axis) {
  BudgetedVector<AxisPhase> phases;
  for (int64_t residue = 0; residue < axis.stride; ++residue) {
    const int64_t first = (residue + axis.stride - axis.pad_before % axis.stride) % axis.stride;
    phases.push_back({first,
                      DivideRoundingUp(std::max<int64_t>(axis.output - first, 0), axis.stride),
                      axis.stride});
  }
  for (int64_t tap = 0; tap < axis.kernel; ++tap) {
    AxisPhase& phase = phases[tap * axis.dilation % axis.stride];
    phase.taps.push_back(
        {tap, (phase.first + axis.pad_before - tap * axis.dilation) / axis.stride});
  }
  return phases;
}

AxisPhase PresentTapsFrom(const AxisPhase& phase, int64_t first, int64_t input) {
  AxisPhase part{phase.first + first * phase.step, phase.count - first, phase.step};
  for (const AxisPhase::Tap& tap : phase.taps) {
    const int64_t source = first + tap.offset;
    if (source < 0) {
      part.count = std::min(part.count, -source);
    } else if (source < input) {
      part.count = std::min(part.count, input - source);
      part.taps.push_back({tap.index, source});
    }
  }
  return part;
}

}  // namespace tenon::cpu
