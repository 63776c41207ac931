#include <algorithm>
#include <chrono>

#include "cpu/machine/instruction_set.h"
#include "tenon/cpu.h"

namespace tenon {
namespace {

/// The best of many short runs, so that an interruption or a rising clock rate does not count.
double MeasureRate(int64_t (*spin)(int64_t turns)) {
  using Clock = std::chrono::steady_clock;
  constexpr std::chrono::milliseconds kWholeTime{20};
  constexpr int64_t kTurns = 20'000;
  double best = 0;
  const Clock::time_point end = Clock::now() + kWholeTime;
  for (Clock::time_point start = Clock::now(); best == 0 || start < end;) {
    const auto operations = static_cast<double>(2 * spin(kTurns));
    const Clock::time_point now = Clock::now();
    if (now > start) {
      best = std::max(best, operations / std::chrono::duration<double>(now - start).count());
    }
    start = now;
  }
  return best;
}

}  // namespace

std::vector<CpuPeak> MeasureCpuPeaks() {
  std::vector<CpuPeak> peaks;
  for (const cpu::InstructionSet& set : cpu::AvailableInstructionSets(cpu::DescribeMachine())) {
    peaks.push_back({std::string(set.name), MeasureRate(set.kernels().spin_floats),
                     MeasureRate(set.kernels().spin_bytes)});
  }
  return peaks;
}

}  // namespace tenon
