// A tensor handle is a tensor's place in a back end's memory. Its life is the same on every back
// end, so the class is Tenon's: a back end supplies only a factory and its buffers.
//
//     created --Allocate--> its own buffer      --Free-------------------> created
//             --Manage----> a part of an arena  (while its memory group is allocated)
//             --Import----> someone's memory    --Unimport---------------> created
//
// Any other move, and mapping a handle that has no memory, throws and changes nothing.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <string_view>

#include "tenon/export.h"
#include "tenon/memory.h"
#include "tenon/tensor.h"

namespace tenon {

class Buffer;
class MemoryGroup;
class TensorHandleFactory;

/// The first and last workloads, by position, that use a tensor.
struct Lifetime {
  int first = 0;
  int last = std::numeric_limits<int>::max();
};

class TENON_API TensorHandle {
 public:
  /// A handle without memory, which will need `bytes`. The factory must outlive it.
  TensorHandle(const TensorHandleFactory& factory, TensorInfo info, const Strides& strides,
               size_t bytes);
  /// A sub-tensor that starts `offset` bytes into `parent` and must lie within it. It follows the
  /// parent from one memory to the next, and keeps that memory alive if the parent goes first.
  TensorHandle(const TensorHandle& parent, TensorInfo info, const Strides& strides, size_t offset);
  TensorHandle(TensorHandle&& other) noexcept;
  TensorHandle& operator=(TensorHandle&& other) noexcept;
  ~TensorHandle();

  const TensorInfo& Info() const;
  const Strides& GetStrides() const;
  bool IsDense() const;
  /// Bytes from the first element to the end of the last, or of its padding.
  size_t ByteSize() const;
  const TensorHandleFactory& Factory() const;
  /// The id of the factory whose memory this is.
  std::string_view Target() const;

  bool IsSubTensor() const;
  /// Null for a whole tensor, and once the parent's handle has been destroyed.
  const TensorHandle* Parent() const;

  /// Gives a whole tensor another shape, which needs `bytes`. It loses imported memory, and its
  /// place in an arena if it outgrows that. Its sub-tensors must be made again.
  void Resize(const Shape& shape, const Strides& strides, size_t bytes);

  /// Leaves it to `group` to place the tensor in its arena, with room for `spare_bytes` more.
  void Manage(MemoryGroup& group, Lifetime lifetime = {}, size_t spare_bytes = 0);
  void Allocate();
  void Free();
  /// Whether a mapping or a sub-tensor uses the memory.
  bool IsInUse() const;
  bool HasMemory() const;

  bool CanBeImported(const Memory& memory) const;
  /// Uses `memory`, which must outlive the use, in place of any that was imported before.
  void Import(const Memory& memory);
  void Unimport();
  /// The tensor's memory, for another factory to import.
  Memory Export(MemorySource source) const;

  /// The host address of the first element. A blocking map waits for the device's queued work;
  /// after a non-blocking one, the values are there once the queue has been waited for. Maps nest.
  void* Map(bool blocking = true);
  void Unmap();

  /// For a back end's own workloads: the buffer, and the byte at which the tensor starts in it.
  Buffer& GetBuffer() const;
  size_t Offset() const;
  /// Whether the two tensors' byte ranges meet, in the memory they have or as parts of one whole.
  bool Overlaps(const TensorHandle& other) const;

 private:
  friend class HostHandle;
  friend class MemoryGroup;
  struct State;

  State& Live() const;

  std::shared_ptr<State> state_;
};

/// Keeps a handle mapped for a scope.
class TENON_API ScopedMap {
 public:
  explicit ScopedMap(TensorHandle& handle, bool blocking = true)
      : handle_(handle), data_(handle.Map(blocking)) {}
  ScopedMap(const ScopedMap&) = delete;
  ScopedMap& operator=(const ScopedMap&) = delete;
  ~ScopedMap();

  void* Data() const { return data_; }

 private:
  TensorHandle& handle_;
  void* data_;
};

}  // namespace tenon
