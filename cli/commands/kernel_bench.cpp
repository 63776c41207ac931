// `tenon bench --kernels`: each kernel in each instruction set, checked and timed on one core.
#include <cstdlib>

#include "commands/commands.h"
#include "commands/difference.h"
#include "commands/kernel_samples.h"
#include "commands/timing.h"
#include "inputs/inputs.h"
#include "reports/reports.h"
#include "reports/table.h"
#include "reports/text.h"

namespace tenon::cli {
namespace {

/// A sample, and what `reference` makes of it.
struct KernelTrial {
  explicit KernelTrial(KernelSample given) : sample(std::move(given)) {}

  Context RunWith(const CompileOptions& options) const {
    return FirstRun(Compile(sample.network, options), sample.inputs);
  }

  Context RunOnCpu() const {
    return RunWith({.threads = 1, .strict = true, .float16_storage = sample.float16_storage});
  }

  /// Integers must be exact. A float's error is a share of the largest result.
  std::string Divergence(const Context& context) const {
    const double rounding = sample.float16_storage ? 1e-3 : 2e-5;
    return Judge(context.Output(0), expected.View(), IsFloat(expected.Info().type) ? rounding : 0)
        .divergence;
  }

  KernelSample sample;
  Tensor expected{RunWith({.backends = {"reference"}, .threads = 1, .optimize = false}).Output(0)};
};

std::vector<KernelTrial> MakeTrials(int64_t odd) {
  const std::vector<KernelSample> samples = KernelSamples(odd);
  return {samples.begin(), samples.end()};
}

/// The quickest time of a run's longest workload.
ProfileEvent TimeKernel(Context& context) {
  constexpr double kMilliseconds = 15;
  context.SetProfiling(true);
  std::optional<ProfileEvent> best;
  for (const Stopwatch watch; !best || watch.ElapsedMilliseconds() < kMilliseconds;) {
    context.Run();
    std::vector<ProfileEvent> events = context.TakeProfile();
    std::erase_if(events, [](const ProfileEvent& event) { return event.kernel.empty(); });
    ProfileEvent& event = *std::ranges::max_element(events, {}, &ProfileEvent::duration);
    if (!best || event.duration < best->duration) {
      best = std::move(event);
    }
  }
  return *best;
}

KernelReport MeasureKernel(const KernelTrial& even, const KernelTrial& odd, const CpuPeak& peak) {
  Context context = even.RunOnCpu();
  const ProfileEvent event = TimeKernel(context);
  const double seconds = std::max(Milliseconds(event.duration) / 1000, 1e-9);
  KernelReport report{
      .kernel = even.sample.is_product ? event.kernel : Format("{} ({})", event.kernel, event.op),
      .operands = even.sample.operands,
      .operations_per_second = static_cast<double>(event.operations) / seconds,
      .bytes_per_second = static_cast<double>(event.bytes) / seconds};
  if (const std::string on_odd = odd.Divergence(odd.RunOnCpu()); !on_odd.empty()) {
    report.divergence = Format("on {}, {}", odd.sample.operands, on_odd);
  } else if (const std::string on_even = even.Divergence(context); !on_even.empty()) {
    report.divergence = on_even;
  }
  if (even.sample.is_product) {
    const bool is_float = IsFloat(even.sample.inputs[0].Info().type);
    report.share_of_peak = report.operations_per_second / (is_float ? peak.float32 : peak.int8);
  }
  return report;
}

void PrintKernels(const InstructionSetReport& report) {
  PrintLine(Format("{}: one core peaks at {:.1f} GFLOP/s in float32 and {:.1f} GOP/s in int8",
                   report.name, report.float32_peak / 1e9, report.int8_peak / 1e9));
  std::vector<Row> rows;
  rows.reserve(report.kernels.size());
  for (const auto& [kernel, operands, divergence, operations, bytes, share] : report.kernels) {
    rows.push_back({kernel, operands, divergence ? "WRONG" : "right",
                    share ? Format("{:.1f}", operations / 1e9) : "-",
                    share ? Format("{:.0f}%", 100 * *share) : "-", Format("{:.1f}", bytes / 1e9)});
  }
  PrintTable({{"kernel"},
              {"operands"},
              {"result"},
              {"GOP/s", Align::Right},
              {"of peak", Align::Right},
              {"GB/s", Align::Right}},
             rows, 2);
  PrintLine();
}

}  // namespace

void BenchKernelsCommand(const Arguments& arguments) {
  const std::vector<CpuPeak> peaks = MeasureCpuPeaks();
  const std::vector<KernelTrial> even = MakeTrials(0);
  const std::vector<KernelTrial> odd = MakeTrials(1);
  std::vector<InstructionSetReport> reports;
  std::vector<std::string> faults;
  for (const CpuPeak& peak : peaks) {
    setenv("TENON_CPU_ISA", peak.instruction_set.c_str(), 1);
    InstructionSetReport& report =
        reports.emplace_back(InstructionSetReport{peak.instruction_set, peak.float32, peak.int8});
    for (size_t index = 0; index < even.size(); ++index) {
      const KernelReport& kernel =
          report.kernels.emplace_back(MeasureKernel(even[index], odd[index], peak));
      if (kernel.divergence) {
        faults.push_back(
            Format("{} in {}: {}", kernel.kernel, peak.instruction_set, *kernel.divergence));
      }
    }
    if (!arguments.json) {
      PrintKernels(report);
    }
  }
  if (arguments.json) {
    PrintDocument(ToJson(reports));
  }
  if (!faults.empty()) {
    Fail("{} differed from the reference; cap TENON_CPU_ISA below the faults, and report them: {}",
         Counted(faults.size(), "kernel"), Join(faults, "; "));
  }
}

}  // namespace tenon::cli
