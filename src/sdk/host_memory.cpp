#include "sdk/host_memory.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "base/check.h"
#include "base/huge_pages.h"

namespace tenon {
namespace {

class SystemAllocator final : public Allocator {
 public:
  void* Allocate(size_t bytes, size_t alignment) override {
    return AllocateAligned(bytes, alignment);
  }
  void Free(void* memory, size_t /*bytes*/) noexcept override { std::free(memory); }
};

struct HostBuffer final : Buffer {
  void* Map(bool /*blocking*/) override { return address; }
  Memory Export(MemorySource /*source*/) override { return Memory::FromPointer(address, bytes); }

  /// Null for imported memory.
  std::shared_ptr<std::byte> owned;
  void* address = nullptr;
  size_t bytes = 0;
};

}  // namespace

HostFactory::HostFactory(std::shared_ptr<Allocator> allocator, std::shared_ptr<MemoryBudget> budget)
    : allocator_(allocator != nullptr ? std::move(allocator) : std::make_shared<SystemAllocator>()),
      budget_(std::move(budget)) {}

std::shared_ptr<std::byte> HostFactory::Allocate(size_t bytes, size_t alignment) const {
  bytes = std::max<size_t>(bytes, 1);
  budget_->Add(bytes);
  void* memory = nullptr;
  try {
    memory = allocator_->Allocate(bytes, alignment);
  } catch (...) {
    budget_->Remove(bytes);
    throw;
  }
  if (memory == nullptr) {
    budget_->Remove(bytes);
    Fail(ErrorCode::OutOfMemory, "cannot allocate {} bytes, with {} in use", bytes, HeldBytes());
  }
  std::shared_ptr<std::byte> owner(
      static_cast<std::byte*>(memory),
      [allocator = allocator_, budget = budget_, bytes](std::byte* address) {
        allocator->Free(address, bytes);
        budget->Remove(bytes);
      });
  Require(reinterpret_cast<uintptr_t>(memory) % alignment == 0,
          "the allocator returned memory that is not aligned to {} bytes", alignment);
  return owner;
}

std::unique_ptr<Buffer> HostFactory::AllocateBuffer(size_t bytes) const {
  auto buffer = std::make_unique<HostBuffer>();
  buffer->owned = Allocate(bytes, alignment_);
  buffer->address = buffer->owned.get();
  buffer->bytes = bytes;
  return buffer;
}

void HostFactory::ImportBuffer(const Memory& memory, size_t bytes,
                               std::unique_ptr<Buffer>& buffer) const {
  if (buffer == nullptr) {
    buffer = std::make_unique<HostBuffer>();
  }
  auto& host = static_cast<HostBuffer&>(*buffer);
  host.address = memory.Pointer();
  host.bytes = bytes;
}

void HostFactory::RaiseAlignment(size_t alignment) {
  alignment_ = std::max(alignment_, alignment);
}

}  // namespace tenon
