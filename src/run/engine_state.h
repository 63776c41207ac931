#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "cache/weight_cache.h"
#include "compile/held_weights.h"
#include "compile/program.h"
#include "run/queue.h"

namespace tenon {

class Interpreter;

/// What an engine's copies and contexts share. Members depend on those before them. After
/// construction only the caches and the queue change, each under its own lock, and the atomics.
class EngineState {
 public:
  EngineState(Network network, const CompileOptions& compile_options,
              std::shared_ptr<MemoryBudget> budget);
  EngineState(const EngineState&) = delete;
  EngineState& operator=(const EngineState&) = delete;
  ~EngineState();

  /// Plans what the model's own shapes allow, and makes the other stages independent of its files.
  void Prepare();
  /// The interpreter that `Prepare` planned in, for the first context. Later calls return null.
  std::unique_ptr<Interpreter> TakePrepared();

  const CompileOptions options;
  const std::vector<Port> states;
  const std::vector<Signature> signatures;
  const std::vector<std::shared_ptr<const SourceFile>> files;
  const std::shared_ptr<ThreadPool> thread_pool;
  HostFactory host;
  WeightCache weights;
  HeldWeights held_weights{weights};
  const BackendSet backends;
  Program program;
  RunQueue run_queue;
  /// In all contexts.
  std::atomic<int> executions{0};
  /// Owned, and null until it is asked for.
  std::atomic<const Placement*> placement{nullptr};

 private:
  std::atomic<Interpreter*> prepared_{nullptr};
};

}  // namespace tenon
