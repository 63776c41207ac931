#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "tenon/backend/memory_group.h"
#include "tenon/context.h"

namespace tenon {

/// A context's buffer in one factory's memory. Its executions take turns in it.
struct Arena {
  const TensorHandleFactory* factory;
  MemoryGroup owner;
};

/// Where one execution's tensors and scratch lie in the context's arenas. A tensor that is resized
/// keeps its place for as long as it fits.
class ArenaTensors {
 public:
  explicit ArenaTensors(std::span<const Arena> arenas);

  /// Whether tensors that change their size get room to grow, when they are next laid out.
  void LeaveRoom(bool leaves_room) { leaves_room_ = leaves_room; }
  /// The handle must stay where it is.
  void Add(TensorHandle& handle, Lifetime lifetime);
  /// Call after resizing one of the handles.
  void NoteResized(const TensorHandle& handle);

  /// Gives every handle memory. Returns whether they have moved since the last call.
  bool Allocate();

  ContextMemory GetMemoryUsage();
  /// The bytes of the tensors that are in use at a time.
  size_t LiveBytes(int time);

 private:
  struct Member {
    TensorHandle* handle;
    Lifetime lifetime;
    size_t first_bytes;
  };
  struct Group {
    const TensorHandleFactory* factory;
    MemoryGroup group;
    std::optional<uint64_t> generation;
  };

  void LayOut();

  bool leaves_room_ = false;
  std::vector<Group> groups_;
  std::vector<Member> members_;
  bool is_laid_out_ = false;
  /// By time. Only profiling fills it in.
  std::vector<size_t> live_bytes_;
};

}  // namespace tenon
