#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "run/tensor_set.h"
#include "sdk/transfer.h"

namespace tenon {

/// A plan made runnable for one context: a flat list of workloads over tensor handles.
class Execution {
 public:
  /// The stage's wires must describe the plan's tensors. Nothing is allocated for them yet.
  Execution(Workspace& workspace, const CompiledStage& stage, std::shared_ptr<const Plan> plan);

  const Plan& GetPlan() const { return *plan_; }
  /// Points the workloads at the arenas and at the wires' present memory. If this throws, the
  /// execution must not be used again.
  void Connect();
  /// Throws if a wire forbids a copy that this execution makes.
  void RequireCopiesAllowed() const;
  /// The last workloads may still be under way when it returns.
  void Run();

  const std::vector<Boundary>& Boundaries() const { return boundaries_; }
  ContextMemory GetMemoryUsage() { return tensors_->GetMemoryUsage(); }

 private:
  /// A task that has something to do. A copy has no workload and no queue.
  struct Action {
    int task = 0;
    std::unique_ptr<Workload> workload;
    Queue* queue = nullptr;
    TensorHandle* scratch = nullptr;
  };

  /// Where a workload uses a slot.
  struct Use {
    Workload* workload = nullptr;
    int slot = kNone;
    int position = 0;
    bool is_output = false;
  };

  /// A boundary that is no copy, and the uses of it and its views.
  struct Binding {
    int boundary = 0;
    std::vector<Use> uses{};
    std::optional<Memory> memory{};
    bool awaits_replacement = false;
  };

  void CreateActions();
  Action CreateAction(int task_index);
  /// Returns false, with the boundary made a copy, if a workload cannot have its handle replaced.
  bool CreateBindings();
  void Rebind();
  void Perform(Action& action);
  void Copy(const Boundary& boundary);
  ProfileEvent Describe(const Action& action) const;

  Workspace& workspace_;
  const Schedule& schedule_;
  Charge bookkeeping_;
  std::shared_ptr<const Plan> plan_;
  std::vector<Boundary> boundaries_;
  std::unique_ptr<TensorSet> tensors_;
  std::vector<Action> actions_;
  std::vector<Binding> bindings_;
  Transfer transfer_;
  int debug_revision_ = 0;
};

}  // namespace tenon
