#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "run/activity.h"
#include "run/execution_cache.h"

namespace tenon {

/// A context's memory, and the walk through the stages that makes a run.
class Interpreter {
 public:
  explicit Interpreter(EngineState& engine);
  Interpreter(const Interpreter&) = delete;
  Interpreter& operator=(const Interpreter&) = delete;
  ~Interpreter();

  /// For as long as a context has this. Until then, the engine owns it.
  void KeepAlive(std::shared_ptr<EngineState> engine) { shared_engine_ = std::move(engine); }
  const std::shared_ptr<EngineState>& SharedEngine() const { return shared_engine_; }
  EngineState& Engine() const { return workspace_.engine; }
  Workspace& GetWorkspace() { return workspace_; }
  /// By stage.
  std::span<ExecutionCache> Executions() { return executions_; }
  RunControl& Control() { return workspace_.control; }
  Activity& GetActivity() { return activity_; }

  /// The graph that all of the below refer to, and its signature, or null for the main graph's own.
  const Entry& GetEntry() const { return *entry_; }
  const Signature* GetSignature() const { return signature_; }
  void SelectSignature(std::string_view name);
  std::span<Variable> Inputs() {
    return std::span(workspace_.variables).subspan(entry_->first_variable, entry_->inputs.size());
  }
  std::span<Variable> Outputs() {
    return std::span(workspace_.variables).subspan(FirstOutput(), entry_->outputs.size());
  }

  /// `inputs` are the network's inputs, with no memory to them. Returns the outputs' shapes.
  std::vector<Shape> Prepare(const std::vector<TensorInfo>& inputs);
  /// Returns a fence if `wait` is false and a device is still at work.
  Fence Run(const RunOptions& options, bool wait);

  /// Whether the variable of an output holds the last run's result.
  bool HasResult(int output) const { return has_result_[FirstOutput() + output]; }
  void ForgetResult(int output) { has_result_[FirstOutput() + output] = false; }

  // In kept_state.cpp.
  void FeedBack(int output, int input);
  bool IsFedBack(int output) const { return carried_into_[FirstOutput() + output] != kNoVariable; }
  /// The output, moved if need be to where it has no gaps. A bound one stays as it is.
  const Variable& DenseOutput(int output);
  std::map<std::string, Tensor> SaveState() const;
  void RestoreState(const std::map<std::string, Tensor>& states);
  void ResetState();

 private:
  std::vector<Carried>& Feedback() { return feedback_[entry_ - Engine().program.entries.data()]; }
  size_t FirstOutput() const { return entry_->first_variable + entry_->inputs.size(); }
  /// Fills in `key_` from what the stage's variables hold.
  void MakeKey(const Stage& stage);
  /// Finds an execution for a `key_` that has none.
  Execution& Plan(int stage_index, bool keeps_latest);
  void DescribeOutputs(const Stage& stage, const Shapes& shapes);
  /// Lays each output that can be updated in place over the input that it is carried into.
  void OverlayUpdates(const Stage& stage, Execution& execution);
  void ProvideOutputs(const Stage& stage);
  /// The execution for what the stage's variables hold, ready to run.
  Execution& Select(int stage_index);
  void RunStage(int stage_index);
  void RunEntry(const RunOptions& options, bool wait, Fence& fence);
  void RequireSeparate(const Variable& output);
  /// Brackets the CPU's use of the bound dma-bufs.
  void BeginCpuAccess(int index);
  void EndCpuAccess();

  // In kept_state.cpp.
  void RequireFeedbackFits();
  /// Ends a run that has succeeded: states and fed-back inputs take their new values.
  void CarryOver();

  // In control_flow.cpp.
  void Perform(const Instructions& instructions);
  void Perform(const Branch& branch);
  void Perform(const Loop& loop);
  /// The body's stage, if it is just one that needs only the same variables to run again.
  std::optional<int> RepeatableStage(const Loop& loop) const;
  /// Ends an iteration. Returns whether every carried tensor has kept its memory and its shape.
  bool Carry(const Loop& loop);
  /// Computes the products of a block that starts at this iteration, and returns its length.
  int64_t BeginBlock(const Loop::LookAhead& ahead);
  /// Gives the body its products, from this step of their block.
  void TakeFromBlock(const Loop::LookAhead& ahead, int64_t step);
  void Stack(const Loop::Stacked& stacked, int64_t iteration);
  /// The variable, once the host may read it.
  const Variable& Await(int index);
  template <class T>
  T ReadOne(int index);

  std::shared_ptr<EngineState> shared_engine_;
  Workspace workspace_;
  std::shared_ptr<MemoryBudget> budget_;
  const Entry* entry_;
  const Signature* signature_ = nullptr;
  std::vector<ExecutionCache> executions_;
  /// Reused, so that looking up an execution does not allocate.
  ExecutionKey key_;
  std::vector<TensorView> stage_inputs_;
  /// `Program::carried_into`, with the first input that each fed-back output goes to.
  std::vector<int> carried_into_;
  /// By entry, from outputs to inputs.
  std::vector<std::vector<Carried>> feedback_;
  /// The variables that the present stage updates in place.
  IndexSet overlaid_;
  /// By variable.
  std::vector<bool> has_result_;
  Activity activity_;
};

}  // namespace tenon
