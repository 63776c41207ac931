// What the commands find out, before it is printed as text, JSON or HTML.
#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tenon/cpu.h"
#include "tenon/engine.h"

namespace tenon::cli {

/// Times are in milliseconds.
struct BenchReport {
  std::string model;
  /// With the shapes that were timed.
  std::vector<Port> inputs;
  std::vector<PlacedBackend> backends;
  int threads = 0;
  size_t runs = 0;
  double least = 0;
  double median = 0;
  double percentile_99 = 0;
  double load = 0;
  double compile = 0;
  double first_run = 0;
  size_t peak_resident_bytes = 0;
  size_t weight_bytes = 0;
  size_t arena_bytes = 0;

  double Startup() const { return load + compile + first_run; }
};

/// One kernel on one layer. Rates are for each second.
struct KernelReport {
  std::string kernel;
  std::string operands;
  /// How its results differ from the reference's, or empty.
  std::string divergence;
  double operations = 0;
  double bytes = 0;
  /// None for a kernel that is not made of products.
  std::optional<double> share_of_peak;
};

struct InstructionSetReport {
  CpuPeak peak;
  std::vector<KernelReport> kernels;
};

/// One workload, or one copy, over all the runs. One that a run executes more than once has sums.
struct TimedWorkload {
  /// Its first.
  ProfileEvent event;
  /// The median for a run.
  double milliseconds = 0;
  /// Means for a run.
  double operations = 0;
  double bytes = 0;
};

struct ProfileReport {
  std::string model;
  Placement placement;
  int threads = 0;
  size_t runs = 0;
  size_t arena_bytes = 0;
  /// In the order in which they first ran.
  std::vector<TimedWorkload> workloads{};
  /// The sums over those.
  double milliseconds = 0;
  double operations = 0;
  /// The median for a whole run.
  double run_milliseconds = 0;
};

struct InspectReport {
  std::string model;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<Port> states;
  std::vector<std::string> signatures;
  /// How often the model uses each operator, in its format's own words.
  std::map<std::string, int> operators;
  Placement placement;
  size_t weight_bytes = 0;
  /// The input shapes that `memory` was planned for.
  std::vector<Shape> shapes;
  std::optional<ContextMemory> memory;
  /// By back-end id, for those shapes.
  std::map<std::string, int64_t> multiply_adds;
  /// Why there is no `memory`.
  std::string note;
};

std::string ToJson(const BenchReport& report);
std::string ToJson(const std::vector<InstructionSetReport>& reports);
std::string ToJson(const InspectReport& report);
/// Chrome's trace-event format.
std::string ToTrace(const std::vector<ProfileEvent>& events);
/// One page that needs no other file, and has no script.
std::string ToHtml(const ProfileReport& report, const CpuPeak& peak);

}  // namespace tenon::cli
