#include <cmath>
#include <map>
#include <utility>

#include "commands/commands.h"
#include "commands/timing.h"
#include "inputs/inputs.h"
#include "reports/output_files.h"
#include "reports/reports.h"
#include "reports/table.h"
#include "reports/text.h"

namespace tenon::cli {
namespace {

constexpr int kDefaultRuns = 10;

void Summarise(const std::vector<std::vector<ProfileEvent>>& runs, ProfileReport& report) {
  const auto count = static_cast<double>(runs.size());
  std::vector<double> run_times(runs.size());
  // By workload, and then by run.
  std::vector<std::vector<double>> times;
  std::map<std::pair<Guid, std::string>, size_t> indices;
  for (size_t run = 0; run < runs.size(); ++run) {
    for (const ProfileEvent& event : runs[run]) {
      if (event.kind == ProfileEvent::Kind::Run) {
        run_times[run] = Milliseconds(event.duration);
      }
      if (event.kind != ProfileEvent::Kind::Workload) {
        continue;
      }
      const auto [entry, is_new] = indices.insert({{event.guid, event.name}, indices.size()});
      if (is_new) {
        report.workloads.push_back({event});
        times.emplace_back(runs.size());
      }
      times[entry->second][run] += Milliseconds(event.duration);
      report.workloads[entry->second].operations += static_cast<double>(event.operations) / count;
      report.workloads[entry->second].bytes += static_cast<double>(event.bytes) / count;
    }
  }
  for (size_t index = 0; index < times.size(); ++index) {
    report.milliseconds += report.workloads[index].milliseconds = Percentile(times[index], 50);
  }
  for (TimedWorkload& timed : report.workloads) {
    timed.share = Ratio(timed.milliseconds, report.milliseconds);
    timed.gigaflops = GigaRate(timed.operations, timed.milliseconds);
    report.gigaflops += GigaRate(timed.operations, report.milliseconds);
  }
  report.run_milliseconds = Percentile(run_times, 50);
}

std::string Rate(double rate) {
  return rate > 0 ? Format("{:.1f}", rate) : "-";
}

void Print(const ProfileReport& report) {
  std::vector<Row> rows;
  rows.reserve(report.workloads.size());
  for (const auto& [event, time, operations, bytes, share, gigaflops] : report.workloads) {
    rows.push_back({Format("{:.4f}", time), Format("{:.1f}%", 100 * share), Rate(gigaflops),
                    FormatBytes(std::llround(bytes)), event.backend, event.kernel, event.op,
                    ToString(event.output), event.name});
  }
  PrintTable({{"ms", Align::Right},
              {"share", Align::Right},
              {"GFLOP/s", Align::Right},
              {"bytes", Align::Right},
              {"back end"},
              {"kernel"},
              {"operators"},
              {"output"},
              {"workload"}},
             rows);
  PrintLine();
  PrintLine(Format("{}: {:.4f} ms, {} GFLOP/s. Whole run: {:.4f} ms. Medians of {} on {}.",
                   Counted(rows.size(), "workload"), report.milliseconds, Rate(report.gigaflops),
                   report.run_milliseconds, Counted(report.runs, "run"),
                   Counted(report.threads, "thread")));
}

}  // namespace

void ProfileCommand(const Arguments& arguments) {
  const Network network = LoadModel(arguments);
  const std::vector<Tensor> inputs = LoadInputs(network, arguments, MissingInputs::Generate);
  Paths destinations;
  for (const auto& file : {arguments.html, arguments.trace}) {
    if (file) {
      destinations.push_back(*file);
    }
  }
  CheckDestinations(destinations, SourceFiles(network, arguments));
  const Engine engine = Compile(network, arguments.compile);
  Context context = engine.CreateContext();
  context.SetProfiling(true);
  SetInputs(context, inputs);

  // The first run plans and finds the caches cold: the trace shows it, and the table does not.
  context.Run(arguments.NextRun());
  std::vector<ProfileEvent> trace = context.TakeProfile();
  std::vector<std::vector<ProfileEvent>> runs;
  for (int run = 0; run < arguments.runs.value_or(kDefaultRuns); ++run) {
    context.Run(arguments.NextRun());
    runs.push_back(context.TakeProfile());
  }

  ProfileReport report{arguments.model.string(), engine.GetPlacement(), engine.Threads(),
                       runs.size(), context.GetMemoryUsage().arena_bytes};
  Summarise(runs, report);
  Print(report);
  OutputFiles files;
  if (arguments.html) {
    files.Write(*arguments.html, ToHtml(report, MeasureCpuPeaks().back()));
  }
  if (arguments.trace) {
    for (const std::vector<ProfileEvent>& events : runs) {
      trace.insert(trace.end(), events.begin(), events.end());
    }
    files.Write(*arguments.trace, ToTrace(trace));
  }
  files.Commit();
}

}  // namespace tenon::cli
