#pragma once

#include <array>
#include <deque>
#include <optional>
#include <vector>

#include "compile/aliasing.h"
#include "run/boundaries.h"
#include "run/workspace.h"

namespace tenon {

/// The handles of one execution: one for each slot, and the workloads' scratch.
///
/// A slot that lies in a wire's memory has two handles, and so has each view of it. New memory is
/// imported into the spare ones, which then take the others' place in the workloads.
class TensorSet {
 public:
  TensorSet(Workspace& workspace, const Schedule& schedule, const Plan& plan,
            const std::vector<Boundary>& boundaries);

  const StoragePlan& Storage() const { return storage_; }
  TensorHandle& Handle(int slot) { return *handles_[slot][side_[RootOf(slot)]]; }
  int RootOf(int slot) const {
    return storage_.slots[slot].root != kNone ? storage_.slots[slot].root : slot;
  }
  TensorHandle& AddScratch(const TensorHandleFactory& factory, size_t bytes, int task);

  /// Has the bound `slot` import `memory`. Returns whether it and its views now have other handles.
  bool Rebind(int slot, const Memory& memory);
  /// Gives the arenas memory. Returns whether they have moved since the last call.
  bool Allocate();
  ContextMemory GetMemoryUsage();
  /// The bytes of the arenas' tensors that are in use while a task runs.
  size_t LiveBytes(int task);

 private:
  struct Group {
    MemoryGroup group;
    std::optional<uint64_t> generation;
  };

  MemoryGroup& GroupFor(const TensorHandleFactory& factory);
  TensorHandle CreateRoot(int index, bool is_bound);

  Workspace& workspace_;
  const Schedule& schedule_;
  const Plan& plan_;
  StoragePlan storage_;
  /// One for each of the workspace's arenas.
  std::vector<Group> groups_;
  /// By slot.
  std::vector<std::array<std::optional<TensorHandle>, 2>> handles_;
  std::vector<uint8_t> side_;
  std::deque<TensorHandle> scratch_;
  /// By time. Only profiling fills it in.
  std::vector<size_t> live_bytes_;
};

}  // namespace tenon
