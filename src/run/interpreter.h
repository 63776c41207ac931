#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "run/activity.h"
#include "run/execution.h"

namespace tenon {

/// A context's memory, and the walk through the stages that makes a run.
class Interpreter {
 public:
  explicit Interpreter(std::shared_ptr<EngineState> engine);
  Interpreter(const Interpreter&) = delete;
  Interpreter& operator=(const Interpreter&) = delete;
  ~Interpreter();

  EngineState& Engine() const { return *workspace_.engine; }
  const std::shared_ptr<EngineState>& SharedEngine() const { return workspace_.engine; }
  RunControl& Control() { return workspace_.control; }
  Activity& GetActivity() { return activity_; }

  /// The graph that all of the below refer to, and its signature, or null for the main graph's own.
  const Entry& GetEntry() const { return *entry_; }
  const Signature* GetSignature() const { return signature_; }
  void SelectSignature(std::string_view name);
  std::span<Wire> Inputs() {
    return std::span(workspace_.wires).subspan(entry_->first_wire, entry_->inputs.size());
  }
  std::span<Wire> Outputs() {
    return std::span(workspace_.wires).subspan(FirstOutput(), entry_->outputs.size());
  }

  /// `inputs` are the network's inputs, with no memory to them.
  void Prepare(const std::vector<TensorInfo>& inputs);
  /// Returns a fence if `wait` is false and a device is still at work.
  Fence Run(const RunOptions& options, bool wait);

  /// Whether the wire of an output holds the last run's result.
  bool HasResult(int output) const { return has_result_[FirstOutput() + output]; }
  void ForgetResult(int output) { has_result_[FirstOutput() + output] = false; }
  std::vector<BoundaryCopy> Copies();
  std::map<std::string, int64_t> CountMultiplyAdds();
  ContextMemory GetMemoryUsage();
  void Trim();

  std::map<std::string, Tensor> SaveState() const;
  void RestoreState(const std::map<std::string, Tensor>& states);
  void ResetState();

  void SetProfiling(bool on);
  std::vector<ProfileEvent> TakeProfile();
  void RegisterDebugCallback(DebugCallback callback);

 private:
  using Executions = RecentCache<std::unique_ptr<Execution>>;

  size_t FirstOutput() const { return entry_->first_wire + entry_->inputs.size(); }
  /// Finds or makes the execution for what the stage's input wires hold, and describes its outputs.
  Execution& Select(int stage_index);
  void AppendPlanKey(const Stage& stage);
  std::shared_ptr<const Plan> MakePlan(CompiledStage& stage, size_t plan_key_size);
  void DescribeOutputs(const Stage& stage, const Plan& plan);
  void RunStage(int stage_index);
  void RunEntry(const RunOptions& options, bool wait, Fence& fence);
  void RequireSeparate(const Wire& output);
  /// Brackets the CPU's use of the bound dma-bufs.
  void BeginCpuAccess(int index);
  void EndCpuAccess();

  // In control_flow.cpp.
  void Perform(const Instructions& instructions);
  void Perform(const Branch& branch);
  void Perform(const Loop& loop);
  void Stack(const Loop::Stacked& stacked, int64_t iteration);
  /// The wire, once the host may read it.
  const Wire& Await(int index);
  template <class T>
  T ReadOne(int index);

  Workspace workspace_;
  std::shared_ptr<MemoryBudget> budget_;
  const Entry* entry_;
  const Signature* signature_ = nullptr;
  /// By stage.
  std::vector<Executions> executions_;
  /// Reused, so that looking up an execution does not allocate.
  CacheKey key_;
  /// By wire.
  std::vector<bool> has_result_;
  std::optional<Profiler> profiler_;
  Activity activity_;
};

}  // namespace tenon
