#include <fstream>

#include "commands/commands.h"
#include "commands/timing.h"
#include "inputs/inputs.h"
#include "reports/reports.h"
#include "reports/table.h"
#include "reports/text.h"

namespace tenon::cli {
namespace {

/// Without --runs, timing goes on until it has both of these.
constexpr size_t kLeastRuns = 10;
constexpr double kLeastMilliseconds = 2000;

/// `getrusage` would not do: its peak includes the process that started this one.
size_t PeakResidentBytes() {
  std::ifstream status("/proc/self/status");
  size_t kibibytes = 0;
  for (std::string word; status >> word;) {
    if (word == "VmHWM:" && status >> kibibytes) {
      return kibibytes * 1024;
    }
  }
  Fail("cannot read the peak memory from /proc/self/status; mount /proc");
}

std::vector<double> TimeRuns(Context& context, const Arguments& arguments) {
  const std::optional<int>& runs = arguments.runs;
  std::vector<double> times;
  const Stopwatch total;
  while (runs ? std::ssize(times) < *runs
              : times.size() < kLeastRuns || total.ElapsedMilliseconds() < kLeastMilliseconds) {
    const RunOptions options = arguments.NextRun();
    const Stopwatch run;
    context.Run(options);
    times.push_back(run.ElapsedMilliseconds());
  }
  return times;
}

BenchReport Measure(const Arguments& arguments) {
  BenchReport report;
  const Stopwatch loading;
  const Network network = LoadModel(arguments);
  report.load_ms = loading.ElapsedMilliseconds();
  const std::vector<Tensor> inputs = LoadInputs(network, arguments, MissingInputs::Generate);

  const Stopwatch compiling;
  const Engine engine = Compile(network, arguments.compile);
  report.compile_ms = compiling.ElapsedMilliseconds();

  const Stopwatch starting;
  Context context = FirstRun(engine, inputs, arguments);
  report.first_run_ms = starting.ElapsedMilliseconds();
  report.startup_ms = report.load_ms + report.compile_ms + report.first_run_ms;
  // Read now, since the list of times below can outweigh a small model.
  report.peak_resident_bytes = PeakResidentBytes();

  std::vector<double> times = TimeRuns(context, arguments);
  report.runs = times.size();
  report.least_ms = Percentile(times, 0);
  report.median_ms = Percentile(times, 50);
  report.p99_ms = Percentile(times, 99);

  report.model = arguments.model.string();
  report.inputs = engine.Inputs();
  for (size_t index = 0; index < inputs.size(); ++index) {
    report.inputs[index].info = inputs[index].Info();
  }
  report.backends = engine.GetPlacement().backends;
  report.threads = engine.Threads();
  report.weight_bytes = engine.GetMemoryUsage().weight_bytes;
  report.arena_bytes = context.GetMemoryUsage().arena_bytes;
  return report;
}

void Print(const BenchReport& report) {
  const auto& [model, inputs, backends, threads, runs, least, median, p99, startup, load, compile,
               first_run, peak, weights, arena] = report;
  const auto time = [](double milliseconds) {
    return Format("{:.{}f} ms", milliseconds, milliseconds < 0.1 ? 5 : 3);
  };
  std::vector<Row> rows = {{"model", model}};
  for (const Port& input : inputs) {
    rows.push_back({"input", Format("{}: {}", input.name, ToString(input.info))});
  }
  for (const auto& [id, description] : backends) {
    rows.push_back({"back end", Format("{}: {}", id, description)});
  }
  rows.push_back({"threads", std::to_string(threads)});
  rows.push_back({"runs", std::to_string(runs)});
  rows.push_back({"least", time(least)});
  rows.push_back({"median", time(median)});
  rows.push_back({"99th percentile", time(p99)});
  rows.push_back({"start-up", Format("{} (load {}, compile {}, first run {})", time(startup),
                                     time(load), time(compile), time(first_run))});
  rows.push_back({"peak memory", Format("{} (weights {}, arena {})", FormatBytes(peak),
                                        FormatBytes(weights), FormatBytes(arena))});
  PrintTable({{}, {}}, rows);
}

}  // namespace

void BenchCommand(const Arguments& arguments) {
  if (arguments.kernels) {
    return BenchKernelsCommand(arguments);
  }
  const BenchReport report = Measure(arguments);
  if (arguments.json) {
    PrintDocument(ToJson(report));
  } else {
    Print(report);
  }
}

}  // namespace tenon::cli
