// A compiled engine must not need its model's file, but a stage whose shapes are open, or that lies
// in a branch, is planned only when a run reaches it. Its weights are taken in ahead: packed, if the
// back end can do that without the shapes, and otherwise as copies, each of which is held until the
// first workload has been made from it.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "graph/constant_copies.h"
#include "runtime/backend_set.h"
#include "runtime/schedule.h"
#include "runtime/weight_cache.h"

namespace tenon {

class HeldWeights {
 public:
  explicit HeldWeights(WeightCache& cache) : cache_(cache) {}

  /// Takes in all that the schedule reads. Only for an engine that is being compiled.
  void TakeIn(const Schedule& schedule, const BackendSet& backends);
  /// `step.CreateWorkload(setup)`, from the copies that are held for it.
  std::unique_ptr<Workload> CreateWorkload(const Step& step, const WorkloadSetup& setup);
  void Clear();

 private:
  void TakeIn(const Step& step, const BackendEntry& entry);
  std::vector<ConstantCopy> CopiesFor(const Step& step) const;
  void Release(const Step& step, std::vector<ConstantCopy> copies);

  WeightCache& cache_;
  mutable std::mutex mutex_;
  std::map<const Step*, std::vector<ConstantCopy>> copies_;
};

}  // namespace tenon
