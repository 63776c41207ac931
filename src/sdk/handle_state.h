// What tensor handles and memory groups share.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "base/check.h"
#include "base/fork.h"
#include "sdk/arena_layout.h"
#include "tenon/backend/memory_group.h"
#include "tenon/backend/tensor_handle_factory.h"

namespace tenon {

/// A buffer, mapped for as long as any handle into it is. Contexts share the blocks of constants,
/// hence the lock. What a fork cuts short leaves at most a mapping too many.
struct Block {
  std::unique_ptr<Buffer> buffer;
  size_t bytes = 0;
  uint64_t generation = 0;
  ProcessLock mutex;
  std::atomic<int> maps{0};
  /// Whether the present mapping has waited for the device.
  bool synchronized = false;
  void* address = nullptr;

  void RequireUnmapped() const { Require(maps == 0, "the memory is still mapped: unmap it first"); }
};

// A nested class would otherwise be exported, as the class around it is.
struct [[gnu::visibility("hidden")]] TensorHandle::State {
  enum class Backing { None, Allocated, Managed, Imported };

  State(const TensorHandleFactory& maker, TensorInfo tensor_info, const Strides& tensor_strides,
        size_t size);
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  ~State();

  State& Root() { return root != nullptr ? *root : *this; }
  /// The block that holds the whole tensor, or null.
  Block* FindBlock();
  Block& GetBlock();
  void RequireBacking(Backing expected, const char* action) const;

  // What finding an address takes comes first, to share a cache line or two.
  /// Null for a whole tensor.
  std::shared_ptr<State> root;
  size_t offset_in_root = 0;
  size_t bytes;
  // For a whole tensor.
  Backing backing = Backing::None;
  std::atomic<int> maps{0};
  std::shared_ptr<Block> arena;
  std::optional<size_t> offset_in_arena;
  size_t room_in_arena = 0;
  Block own;

  const TensorHandleFactory& factory;
  Strides strides;
  TensorInfo info;
  Memory imported;
  /// Null once the handle has been destroyed.
  const TensorHandle* handle = nullptr;
  std::weak_ptr<State> parent;
  std::atomic<int> sub_tensors{0};
};

struct MemoryGroup::State {
  const TensorHandleFactory& factory;
  std::shared_ptr<Block> arena;
  std::vector<std::weak_ptr<TensorHandle::State>> members{};
  std::vector<ArenaRequest> requests{};
  /// Empty until it is needed, and again after a new member joins.
  std::optional<ArenaLayout> layout{};
  bool members_placed = false;
};

/// Why `factory` cannot use `memory` in place for elements of `type`, or null if it can.
const char* ImportObstacle(const TensorHandleFactory& factory, const Memory& memory, DataType type);

/// Bytes from the first element to the end of the last.
size_t SpannedBytes(DataType type, const Shape& shape, const Strides& strides);
inline size_t SpannedBytes(const TensorInfo& info, const Strides& strides) {
  return SpannedBytes(info.type, info.shape, strides);
}

}  // namespace tenon
