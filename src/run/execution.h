#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "base/index_set.h"
#include "compile/aliasing.h"
#include "run/boundaries.h"
#include "run/workspace.h"
#include "sdk/transfer.h"

namespace tenon {

/// A stage made runnable for one context: a flat list of workloads over tensor handles. It outlives
/// shapes: when they change, only the handles and the workloads that they reach are told.
///
/// Each run describes the stage's variables, and then calls `Fit`, `Connect` and `Run`. If one of
/// the first two throws, the execution must not be used again.
class Execution {
 public:
  Execution(Workspace& workspace, const Stage& stage, Shapes shapes);
  Execution(const Execution&) = delete;
  Execution& operator=(const Execution&) = delete;
  ~Execution();

  Shapes& GetShapes() { return shapes_; }
  /// Call after updating the shapes.
  void NoteChangedShapes();
  /// Whether the workloads allow the stage's update of this number to be made in place.
  bool CanUpdateInPlace(int update);

  /// Makes the handles and the workloads suit the shapes and the variables' strides.
  void Fit();
  /// Points the workloads at the arenas and at the variables' present memory.
  void Connect();
  /// The last workloads may still be under way when it returns.
  void Run();

  const std::vector<Boundary>& Boundaries() const { return boundaries_; }
  ContextMemory GetMemoryUsage() { return arena_ ? arena_->GetMemoryUsage() : ContextMemory(); }

 private:
  /// A task that has something to do. A copy has no workload and no queue.
  struct Action {
    int task = 0;
    /// Its inputs and outputs start here in `operands_`.
    size_t first_operand = 0;
    Queue* queue = nullptr;
    /// It is a scatter that may overwrite a variable which outlives the run.
    bool may_overwrite = false;
    size_t scratch_bytes = 0;
    std::optional<TensorHandle> scratch{};
    std::unique_ptr<Workload> workload{};
  };

  // In execution_fitting.cpp.
  /// Chooses views for the present boundaries. All handles and workloads are then yet to be made.
  void StartOver();
  /// These three return false if it takes `StartOver`.
  bool Resize();
  bool ResizeBoundaries();
  bool FitChanges();
  void FitHandle(int index);
  void FitAction(Action& action);
  void FitWorkload(Action& action);
  /// Has each variable copied that a workload could not follow to other memory. Returns whether
  /// there was one.
  bool CopyPinnedVariables();

  /// Returns whether the handle has moved, unknown to its workloads.
  bool Import(Boundary& boundary);
  /// Tells the workloads that will not be configured anyway of a tensor's new memory.
  void Replace(int tensor);
  void RecordOverwritten(int task_index);
  void Perform(Action& action);
  void Copy(const Boundary& boundary);
  ProfileEvent Describe(const Action& action);

  TensorHandle& Handle(int tensor) { return *handles_[tensor]; }
  bool IsOnHost(int tensor) const {
    return stage_.tensors[tensor].factory == &workspace_.engine.host;
  }
  const TensorInfo& InfoOf(int tensor) const {
    return shapes_.InfoOf(stage_.tensors[tensor].value_id);
  }

  Workspace& workspace_;
  const Stage& stage_;
  Charge bookkeeping_;
  Shapes shapes_;
  std::vector<Boundary> boundaries_;
  /// These two are empty until the first `Fit`.
  std::optional<Aliasing> aliasing_;
  std::optional<ArenaTensors> arena_;
  /// By tensor.
  std::vector<std::optional<TensorHandle>> handles_;
  std::vector<Action> actions_;
  std::vector<TensorHandle*> operands_;
  /// By task. Null for one that is idle.
  std::vector<Action*> action_of_;
  /// By update, once asked.
  std::vector<std::optional<bool>> allows_update_;

  /// What `Fit` has to do. `Connect` then uses the first for the tensors that have new memory.
  IndexSet changed_tensors_;
  IndexSet changed_tasks_;
  /// What `Connect` has to do.
  IndexSet moved_tasks_;
  bool has_stale_exports_ = false;
  /// Whether the workloads have the debug callback.
  bool is_debugging_ = false;

  Transfer transfer_;
};

}  // namespace tenon
