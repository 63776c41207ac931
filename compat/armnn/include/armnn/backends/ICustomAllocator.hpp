#pragma once

#include <cstddef>

#include "armnn/MemorySources.hpp"

namespace armnn {

class ICustomAllocator {
 public:
  virtual ~ICustomAllocator() = default;

  virtual void* allocate(size_t size, size_t alignment) = 0;
  virtual void free(void* memory) = 0;
  virtual MemorySource GetMemorySourceType() = 0;
  /// Tenon never calls this.
  virtual void* GetMemoryRegionAtOffset(void* buffer, size_t offset, size_t /*alignment*/ = 0) {
    return static_cast<char*>(buffer) + offset;
  }
};

}  // namespace armnn
