// What the commands find out, before it is printed as text, JSON or HTML. Each figure is worked out
// once, by the command, and the names in a field list are the keys of the JSON.
#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tenon/cpu.h"
#include "tenon/engine.h"

namespace tenon::cli {

struct BenchReport {
  std::string model;
  /// With the shapes that were timed.
  std::vector<Port> inputs;
  std::vector<PlacedBackend> backends;
  int threads = 0;
  size_t runs = 0;
  double least_ms = 0;
  double median_ms = 0;
  double p99_ms = 0;
  /// The sum of the next three.
  double startup_ms = 0;
  double load_ms = 0;
  double compile_ms = 0;
  double first_run_ms = 0;
  size_t peak_resident_bytes = 0;
  size_t weight_bytes = 0;
  size_t arena_bytes = 0;

  TENON_FIELDS(model, inputs, backends, threads, runs, least_ms, median_ms, p99_ms, startup_ms,
               load_ms, compile_ms, first_run_ms, peak_resident_bytes, weight_bytes, arena_bytes)
};

/// One kernel on one layer.
struct KernelReport {
  std::string kernel;
  std::string operands;
  /// How its results differ from the reference's, if they do.
  std::optional<std::string> divergence{};
  double operations_per_second = 0;
  double bytes_per_second = 0;
  /// None for a kernel that is not made of products.
  std::optional<double> share_of_peak{};

  TENON_FIELDS(kernel, operands, divergence, operations_per_second, bytes_per_second, share_of_peak)
};

struct InstructionSetReport {
  std::string name;
  /// As in `CpuPeak`.
  double float32_peak = 0;
  double int8_peak = 0;
  std::vector<KernelReport> kernels{};

  TENON_FIELDS(name, float32_peak, int8_peak, kernels)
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
  /// Of all the workloads' time.
  double share = 0;
  double gigaflops = 0;
};

struct ProfileReport {
  std::string model;
  Placement placement;
  int threads = 0;
  size_t runs = 0;
  size_t arena_bytes = 0;
  /// In the order in which they first ran.
  std::vector<TimedWorkload> workloads{};
  /// Of all those together.
  double milliseconds = 0;
  double gigaflops = 0;
  /// The median for a whole run.
  double run_milliseconds = 0;
};

/// Without a plan, it has a note in place of the arena's sizes.
struct MemoryReport {
  std::vector<Shape> input_shapes;
  size_t weight_bytes = 0;
  std::optional<size_t> arena_bytes;
  std::optional<size_t> arena_lower_bound_bytes;
  std::optional<std::string> note;

  TENON_FIELDS(input_shapes, weight_bytes, arena_bytes, arena_lower_bound_bytes, note)
};

/// By back-end id.
using MultiplyAdds = std::map<std::string, int64_t>;

struct InspectReport {
  std::string model;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<Port> states;
  std::vector<std::string> signatures;
  /// How often the model uses each operator, in its format's own words.
  std::map<std::string, int> operators;
  /// In JSON, its fields stand beside the others.
  Placement placement;
  /// If there is a plan.
  std::optional<MultiplyAdds> multiply_adds;
  MemoryReport memory;

  TENON_FIELDS(model, inputs, outputs, states, signatures, operators, placement, multiply_adds,
               memory)
};

std::string ToJson(const BenchReport& report);
std::string ToJson(const std::vector<InstructionSetReport>& reports);
std::string ToJson(const InspectReport& report);
/// Chrome's trace-event format.
std::string ToTrace(const std::vector<ProfileEvent>& events);
/// One page that needs no other file, and has no script.
std::string ToHtml(const ProfileReport& report, const CpuPeak& peak);

}  // namespace tenon::cli
