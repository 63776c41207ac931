#include "gpu/common/tuner.h"

#include <algorithm>
#include <chrono>
#include <limits>

namespace tenon::gpu {
namespace {

// Trial plans get a copy of the frame, so that they reserve none of the workload's scratch.

std::string DescribeForm(const Form& form) {
  return Format("{} {} {} {}", form.group, form.rows, form.quads, form.span);
}

/// Runs over zeros in memory of its own, since a workload that is being made has none yet.
double SecondsOf(const FusedKernel& fused, Frame frame, size_t form) {
  // A batch this long hides the wait at its end.
  constexpr double kBatchSeconds = 2e-3;
  constexpr double kMostRuns = 200;
  const Resources& resources = frame.resources;
  std::deque<Location> buffers;
  std::vector<Dispatch> dispatches;
  for (const Launch& launch : fused.Plan(frame, form)) {
    Dispatch& dispatch =
        dispatches.emplace_back(Dispatch{&fused.GetProgram(form), {}, launch.Parameters()});
    for (const Location& location : launch.Locations()) {
      resources.CheckedRange(nullptr, 0, location.bytes);
      const Location& used = buffers.emplace_back(
          location.buffer != nullptr ? location
                                     : resources.Upload(std::vector<std::byte>(location.bytes)));
      dispatch.ranges.push_back(resources.CheckedRange(used.buffer.get(), 0, used.bytes));
    }
  }
  const auto seconds_of_each = [&](int runs) {
    const auto start = std::chrono::steady_clock::now();
    for (int run = 0; run < runs; ++run) {
      for (const Dispatch& dispatch : dispatches) {
        resources.GetDevice().Submit(dispatch);
      }
    }
    resources.GetDevice().Finish();
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / runs;
  };
  // A driver may finish compiling in the first run.
  seconds_of_each(1);
  const double once = seconds_of_each(1);
  const auto runs = static_cast<int>(std::min(kMostRuns, kBatchSeconds / once));
  return runs == 0 ? once : std::min(seconds_of_each(runs), seconds_of_each(runs));
}

std::string KeyOf(const FusedKernel& fused, Frame frame) {
  std::string key = Format("tuning for {}\n{}", frame.resources.GetDevice().Info().name,
                           fused.GetRecipe().text.functions);
  // Scales and bounds do not change a kernel's speed, so layers that differ in them share a choice.
  const Recipe& recipe = fused.GetRecipe();
  const std::vector<int32_t> parameters = fused.Plan(frame, 0)[0].Parameters();
  for (const auto& [name, place] : recipe.places) {
    key += recipe.fixed.contains(name) ? "" : Format(" {}", parameters[place]);
  }
  return key;
}

size_t Recall(const std::string& key, const FusedKernel& fused, const Frame& frame) {
  EngineCache& cache = frame.resources.Environment().cache;
  const std::vector<Form>& forms = fused.GetKernel().forms;
  const std::vector<std::byte> record = cache.FindRecord(key);
  const std::string_view stored(reinterpret_cast<const char*>(record.data()), record.size());
  if (const auto found = std::ranges::find(forms, stored, DescribeForm); found != forms.end()) {
    return found - forms.begin();
  }
  if (!frame.resources.Environment().tune) {
    return 0;
  }
  std::vector<double> times;
  times.reserve(forms.size());
  for (size_t form = 0; form < forms.size(); ++form) {
    try {
      times.push_back(SecondsOf(fused, frame, form));
    } catch (const Error&) {
      // A large form may be too much for the device or its compiler.
      if (form == 0 || frame.resources.GetDevice().IsLost()) {
        throw;
      }
      times.push_back(std::numeric_limits<double>::infinity());
    }
  }
  const size_t best = std::ranges::min_element(times) - times.begin();
  const std::string text = DescribeForm(forms[best]);
  cache.StoreRecord(key, std::as_bytes(std::span(text)));
  return best;
}

}  // namespace

void Tuner::Expect(const FusedKernel& fused) {
  const std::lock_guard lock(mutex_);
  total_ += fused.GetKernel().forms.size() > 1 ? 1 : 0;
}

size_t Tuner::Choose(const FusedKernel& fused, const Frame& frame) {
  const BackendEnvironment& environment = frame.resources.Environment();
  if (fused.GetKernel().forms.size() == 1 ||
      (!environment.tune && !environment.cache.KeepsRecords())) {
    return 0;
  }
  const std::string key = KeyOf(fused, frame);
  const std::lock_guard lock(mutex_);
  auto chosen = chosen_.find(key);
  if (chosen == chosen_.end()) {
    chosen = chosen_.emplace(key, Recall(key, fused, frame)).first;
  }
  if (environment.tune && environment.on_tuning && reported_.emplace(&fused, key).second) {
    environment.on_tuning(static_cast<int>(reported_.size() - 1) % total_ + 1, total_);
  }
  return chosen->second;
}

}  // namespace tenon::gpu
