#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "runtime/activity.h"
#include "runtime/execution.h"

namespace tenon {

/// A context's memory, and the walk through the stages that makes a run.
class ContextState {
 public:
  explicit ContextState(std::shared_ptr<EngineState> engine);
  ContextState(const ContextState&) = delete;
  ContextState& operator=(const ContextState&) = delete;
  ~ContextState();

  EngineState& Engine() const { return *workspace_.engine; }
  const std::shared_ptr<EngineState>& SharedEngine() const { return workspace_.engine; }
  RunControl& Control() { return workspace_.control; }
  Activity& GetActivity() { return activity_; }
  std::span<Wire> Inputs() { return std::span(workspace_.wires).first(Engine().inputs.size()); }
  std::span<Wire> Outputs() {
    return std::span(workspace_.wires).subspan(Engine().inputs.size(), Engine().outputs.size());
  }

  /// `inputs` are the network's inputs, with no memory to them.
  void Prepare(const std::vector<TensorInfo>& inputs);
  /// Returns a fence if `wait` is false and a device is still at work.
  Fence Run(const RunOptions& options, bool wait);

  /// Whether the wire of an output holds the last run's result.
  bool HasResult(int output) const { return has_result_[output]; }
  void ForgetResult(int output) { has_result_[output] = false; }
  std::vector<BoundaryCopy> Copies();
  ContextMemory GetMemoryUsage();
  void Trim();

  void SetProfiling(bool on);
  std::vector<ProfileEvent> TakeProfile();
  void RegisterDebugCallback(DebugCallback callback);

 private:
  using Executions = RecentCache<std::unique_ptr<Execution>>;

  /// Finds or makes the execution for what the stage's input wires hold, and describes its outputs.
  Execution& Select(int stage_index);
  void AppendPlanKey(const Stage& stage);
  std::shared_ptr<const Plan> MakePlan(CompiledStage& stage, size_t plan_key_size);
  void DescribeOutputs(const Stage& stage, const Plan& plan);
  void RunStage(int stage_index);
  void RunStages(const RunOptions& options, bool wait, Fence& fence);
  void RequireSeparate(const Wire& output);
  /// Brackets the CPU's use of the bound dma-bufs.
  void BeginCpuAccess(int index);
  void EndCpuAccess();

  Workspace workspace_;
  /// By stage.
  std::vector<Executions> executions_;
  /// Reused, so that looking up an execution does not allocate.
  CacheKey key_;
  std::vector<bool> has_result_;
  std::optional<Profiler> profiler_;
  Activity activity_;
};

}  // namespace tenon
