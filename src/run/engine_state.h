#pragma once

#include <algorithm>
#include <deque>
#include <memory>
#include <vector>

#include "cache/weight_cache.h"
#include "compile/held_weights.h"
#include "compile/program.h"
#include "compile/schedule.h"
#include "compile/shapes.h"
#include "run/queue.h"

namespace tenon {

/// A stage with all that `Compile` made of it.
struct CompiledStage {
  /// A loop may meet new shapes in each iteration, and the same ones again in the next run.
  static constexpr int kLeastLoopPlans = 256;

  CompiledStage(const Stage& source, Schedule tasks, int cache_size)
      : stage(source),
        plan_capacity(source.is_in_loop ? std::max(cache_size, kLeastLoopPlans) : cache_size),
        schedule(std::move(tasks)),
        planner(source, plan_capacity) {}

  const Stage& stage;
  const int plan_capacity;
  const Schedule schedule;
  Planner planner;
};

/// What an engine's copies and contexts share. Members depend on those before them. After
/// construction only the caches and the queue change, each under its own lock.
class EngineState {
 public:
  EngineState(const Network& network, const CompileOptions& compile_options,
              std::shared_ptr<MemoryBudget> budget);
  EngineState(const EngineState&) = delete;
  EngineState& operator=(const EngineState&) = delete;
  ~EngineState();

  /// Makes the stages that have no plan yet independent of the model's files.
  void TakeInWeights();

  const CompileOptions options;
  const std::vector<Port> states;
  const std::vector<Signature> signatures;
  const std::vector<std::shared_ptr<const SourceFile>> files;
  const std::shared_ptr<ThreadPool> thread_pool;
  HostFactory host;
  WeightCache weights;
  HeldWeights held_weights{weights};
  const BackendSet backends;
  const Program program;
  Placement placement;
  std::deque<CompiledStage> stages;
  RunQueue run_queue;
};

}  // namespace tenon
