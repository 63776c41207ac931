#include "gpu/common/tuner.h"

#include <algorithm>
#include <chrono>
#include <limits>

namespace tenon::gpu {
namespace {

std::string DescribeForm(const Form& form) {
  return Format("{} {} {} {}", form.group, form.rows, form.quads, form.span);
}

/// A builder's launches over zeros in memory of their own, since a workload that is being made has
/// none yet.
class Rehearsal {
 public:
  Rehearsal(const Resources& resources, const Program& program, const LaunchBuilder& builder)
      : device_(resources.GetDevice()) {
    for (const Launch& launch : builder.Launches()) {
      Dispatch& dispatch = dispatches_.emplace_back(Dispatch{&program, {}, launch.Parameters()});
      for (const Location& location : launch.Locations()) {
        resources.CheckedRange(nullptr, 0, location.bytes);
        const Location& used = buffers_.emplace_back(
            location.buffer != nullptr ? location
                                       : resources.Upload(std::vector<std::byte>(location.bytes)));
        dispatch.ranges.push_back(resources.CheckedRange(used.buffer.get(), 0, used.bytes));
      }
    }
  }

  double SecondsOfEach(int runs) const {
    const auto start = std::chrono::steady_clock::now();
    for (int run = 0; run < runs; ++run) {
      for (const Dispatch& dispatch : dispatches_) {
        device_.Submit(dispatch);
      }
    }
    device_.Finish();
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / runs;
  }

 private:
  Device& device_;
  std::deque<Location> buffers_;
  std::vector<Dispatch> dispatches_;
};

}  // namespace

void Tuner::Expect(const FusedKernel& fused) {
  const std::lock_guard lock(mutex_);
  total_ += fused.Forms().size() > 1 ? 1 : 0;
}

std::string Tuner::KeyOf(const FusedKernel& fused, const Frame& frame) const {
  ScratchLayout scratch(1);
  std::string key = Format("tuning for {}\n{}", resources_.GetDevice().Info().name,
                           fused.GetRecipe().text.functions);
  // Scales and bounds do not change a kernel's speed, so layers that differ in them share a choice.
  const Recipe& recipe = fused.GetRecipe();
  const std::vector<int32_t> parameters = fused.Plan(frame, 0, scratch).Launches()[0].Parameters();
  for (const auto& [name, place] : recipe.places) {
    key += recipe.fixed.contains(name) ? "" : Format(" {}", parameters[place]);
  }
  return key;
}

double Tuner::SecondsOf(const FusedKernel& fused, const Frame& frame, size_t form) const {
  // A batch this long hides the wait at its end.
  constexpr double kBatchSeconds = 2e-3;
  constexpr double kMostRuns = 200;
  ScratchLayout scratch(1);
  const Rehearsal rehearsal(resources_, fused.GetProgram(form), fused.Plan(frame, form, scratch));
  // A driver may finish compiling in the first run.
  rehearsal.SecondsOfEach(1);
  const double once = rehearsal.SecondsOfEach(1);
  const auto runs = static_cast<int>(std::min(kMostRuns, kBatchSeconds / once));
  return runs == 0 ? once : std::min(rehearsal.SecondsOfEach(runs), rehearsal.SecondsOfEach(runs));
}

size_t Tuner::Recall(const std::string& key, const FusedKernel& fused, const Frame& frame) {
  EngineCache& cache = resources_.Environment().cache;
  const std::vector<Form>& forms = fused.Forms();
  const std::vector<std::byte> record = cache.FindRecord(key);
  const std::string_view stored(reinterpret_cast<const char*>(record.data()), record.size());
  if (const auto found = std::ranges::find(forms, stored, DescribeForm); found != forms.end()) {
    return found - forms.begin();
  }
  if (!resources_.Environment().tune) {
    return 0;
  }
  std::vector<double> times;
  times.reserve(forms.size());
  for (size_t form = 0; form < forms.size(); ++form) {
    try {
      times.push_back(SecondsOf(fused, frame, form));
    } catch (const Error&) {
      // A large form may be too much for the device or its compiler.
      if (form == 0 || resources_.GetDevice().IsLost()) {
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

size_t Tuner::Choose(const FusedKernel& fused, const Frame& frame) {
  const BackendEnvironment& environment = resources_.Environment();
  if (fused.Forms().size() == 1 || (!environment.tune && !environment.cache.KeepsRecords())) {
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
