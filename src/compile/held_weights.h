// A compiled engine must not need its model's file, but a stage whose shapes are open, or that lies
// in a branch, is planned only when a run reaches it. Its weights are taken in ahead: packed, if
// the back end can choose a packing, and otherwise as copies. Either is held until the step has
// made its first workload, and is then freed unless that uses it.
//
// A branch may never run, so a weight of its that must be computed whole is not computed ahead, if
// what it is computed from takes no more room. That is held, and other branches often share it.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "base/constant_copies.h"
#include "cache/weight_cache.h"
#include "compile/backend_set.h"
#include "compile/stage.h"
#include "sdk/early_packer.h"

namespace tenon {

class HeldWeights {
 public:
  explicit HeldWeights(WeightCache& cache) : cache_(cache) {}

  /// Lets passes and back ends read the graph's small constants without the weights that those are
  /// computed from, if the disk cache has them.
  void RecallSmallResults(const Graph& graph);
  /// Takes in all that the stage reads. Only for an engine that is being compiled.
  void TakeIn(const Stage& stage, const BackendSet& backends);
  /// `step.CreateWorkload(setup)`, from the copies that are held for it.
  std::unique_ptr<Workload> CreateWorkload(const Step& step, const WorkloadSetup& setup);
  void Clear();

 private:
  struct Held {
    std::vector<std::shared_ptr<const void>> packings;
    std::vector<ConstantCopy> copies;
  };

  void TakeIn(const Layer& layer, const Step& step, const EarlyPacker* packer, bool is_in_branch,
              Held& held);
  std::shared_ptr<const Held> Find(const Step& step) const;
  void Release(const Step& step);

  WeightCache& cache_;
  mutable std::mutex mutex_;
  std::map<const Step*, std::shared_ptr<const Held>> held_;
};

}  // namespace tenon
