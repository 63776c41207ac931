#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

#include "tenon/export.h"

namespace tenon {

/// Kinds of memory that can pass between an application and back ends without a copy.
enum class MemorySource : uint32_t {
  Malloc = 1,
  DmaBuf = 2,
  GlBuffer = 4,
  ClBuffer = 8,
};

TENON_API std::string ToString(MemorySource source);

/// A range of memory that someone else owns. Copies are cheap and refer to the same bytes.
class TENON_API Memory {
 public:
  Memory() = default;

  static Memory FromPointer(void* data, size_t size);
  /// Memory that can only be read.
  static Memory FromPointer(const void* data, size_t size);
  /// Duplicates the descriptor and maps the whole buffer, once for all copies of the result.
  static Memory FromDmaBuf(int descriptor);
  /// A GL buffer's name or a `cl_mem`, which only a back end that imports `source` can use.
  static Memory FromDevice(MemorySource source, uintptr_t handle, size_t size);

  /// The part from `offset` bytes to the end.
  Memory From(size_t offset) const;

  MemorySource Source() const { return source_; }
  size_t Size() const { return size_; }
  bool IsWritable() const { return writable_; }
  /// The first byte, or null if the CPU cannot reach it.
  void* Pointer() const { return pointer_; }
  /// The descriptor, buffer name or `cl_mem`, and where the range starts in it.
  uintptr_t Handle() const { return handle_; }
  size_t Offset() const { return offset_; }

  /// Whether this range's first `size` bytes and the other's first `other_size` share a byte.
  bool Overlaps(size_t size, const Memory& other, size_t other_size) const;

  /// Bracket the CPU's use of a dma-buf, so that the kernel keeps caches coherent with devices.
  /// They do nothing for other memory. A context calls them when the CPU takes part.
  void BeginCpuAccess(bool write) const;
  void EndCpuAccess(bool write) const;

 private:
  class DmaBufMapping;

  std::shared_ptr<const DmaBufMapping> mapping_;
  MemorySource source_ = MemorySource::Malloc;
  void* pointer_ = nullptr;
  uintptr_t handle_ = 0;
  size_t offset_ = 0;
  size_t size_ = 0;
  bool writable_ = false;
};

/// Supplies host memory for packed weights, arenas and outputs. It is called from any thread.
class TENON_API Allocator {
 public:
  virtual ~Allocator();

  /// Returns null, or throws, if there is no memory.
  virtual void* Allocate(size_t bytes, size_t alignment) = 0;
  virtual void Free(void* memory, size_t bytes) noexcept = 0;
};

}  // namespace tenon
