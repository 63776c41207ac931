#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "tenon/backend/tensor_handle.h"
#include "tenon/export.h"

namespace tenon {

/// Lays the handles that it manages out in one buffer, the arena. Tensors whose lifetimes do not
/// meet share bytes.
class TENON_API MemoryGroup {
 public:
  /// The factory must outlive the group.
  explicit MemoryGroup(const TensorHandleFactory& factory);
  MemoryGroup(MemoryGroup&& other) noexcept;
  MemoryGroup& operator=(MemoryGroup&& other) noexcept;
  ~MemoryGroup();

  /// An empty group with the same arena, for tensors that are never in use while this group's are.
  MemoryGroup CreateSibling() const;

  /// The bytes that the layout needs.
  size_t RequiredBytes();
  /// The largest sum of the sizes, each rounded up to the alignment, of tensors live at once.
  size_t LowerBound() const;

  /// Gives every managed handle its memory, replacing the arena if it is too small.
  void Allocate();
  /// Lets go of every handle, which may then be managed again. The arena stays.
  void Clear();
  /// Frees the arena, for the siblings too.
  void Free();
  /// The arena's size now.
  size_t HeldBytes() const;
  /// Changes whenever the arena is replaced or freed, and addresses in it with it.
  uint64_t Generation() const;

 private:
  friend class TensorHandle;
  struct State;

  explicit MemoryGroup(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

}  // namespace tenon
