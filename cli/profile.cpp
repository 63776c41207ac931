#include <cmath>
#include <map>
#include <utility>

#include "commands.h"
#include "files.h"
#include "inputs.h"
#include "reports.h"
#include "table.h"
#include "text.h"
#include "timing.h"

namespace tenon::cli {
namespace {

constexpr int kDefaultRuns = 10;

/// One workload over all the runs.
struct Timed {
  const ProfileEvent* event = nullptr;
  /// For each run. A workload that a run executes more than once has the sum.
  std::vector<double> milliseconds;
  /// The mean for a run.
  double operations = 0;
  double bytes = 0;
};

struct Summary {
  std::vector<Timed> workloads;
  std::vector<double> run_milliseconds;
};

Summary Summarise(const std::vector<std::vector<ProfileEvent>>& runs) {
  Summary summary{{}, std::vector<double>(runs.size())};
  const auto count = static_cast<double>(runs.size());
  std::map<std::pair<Guid, std::string>, size_t> indices;
  for (size_t run = 0; run < runs.size(); ++run) {
    for (const ProfileEvent& event : runs[run]) {
      if (event.kind == ProfileEvent::Kind::Run) {
        summary.run_milliseconds[run] = Milliseconds(event.duration);
      }
      if (event.kind != ProfileEvent::Kind::Workload) {
        continue;
      }
      const auto [entry, is_new] = indices.insert({{event.guid, event.name}, indices.size()});
      if (is_new) {
        summary.workloads.push_back({&event, std::vector<double>(runs.size())});
      }
      Timed& timed = summary.workloads[entry->second];
      timed.milliseconds[run] += Milliseconds(event.duration);
      timed.operations += static_cast<double>(event.operations) / count;
      timed.bytes += static_cast<double>(event.bytes) / count;
    }
  }
  return summary;
}

std::string Rate(double operations, double milliseconds) {
  return operations > 0 && milliseconds > 0 ? Format("{:.1f}", operations / milliseconds / 1e6)
                                            : "-";
}

void Print(Summary summary, int threads) {
  double total = 0;
  double operations = 0;
  for (Timed& timed : summary.workloads) {
    total += Percentile(timed.milliseconds, 50);
    operations += timed.operations;
  }
  std::vector<Row> rows;
  for (Timed& timed : summary.workloads) {
    const ProfileEvent& event = *timed.event;
    const double time = Percentile(timed.milliseconds, 50);
    rows.push_back({Format("{:.4f}", time), Format("{:.1f}%", total > 0 ? 100 * time / total : 0),
                    Rate(timed.operations, time), FormatBytes(std::llround(timed.bytes)),
                    event.backend, event.kernel, event.op, ToString(event.output), event.name});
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
                   Counted(rows.size(), "workload"), total, Rate(operations, total),
                   Percentile(summary.run_milliseconds, 50),
                   Counted(summary.run_milliseconds.size(), "run"), Counted(threads, "thread")));
}

}  // namespace

void ProfileCommand(const Arguments& arguments) {
  const Network network = Network::Load(arguments.model, arguments.load);
  const std::vector<Tensor> inputs =
      LoadInputs(network.Inputs(), arguments.inputs, MissingInputs::Generate);
  const Engine engine = Compile(network, arguments.compile);
  Context context = engine.CreateContext();
  context.SetProfiling(true);
  SetInputs(context, inputs);

  // The first run plans and finds the caches cold: the trace shows it, and the table does not.
  context.Run();
  std::vector<ProfileEvent> trace = context.TakeProfile();
  std::vector<std::vector<ProfileEvent>> runs;
  for (int run = 0; run < arguments.runs.value_or(kDefaultRuns); ++run) {
    context.Run();
    runs.push_back(context.TakeProfile());
  }

  Print(Summarise(runs), engine.Threads());
  if (arguments.trace) {
    for (const std::vector<ProfileEvent>& events : runs) {
      trace.insert(trace.end(), events.begin(), events.end());
    }
    WriteFile(*arguments.trace, ToTrace(trace));
  }
}

}  // namespace tenon::cli
