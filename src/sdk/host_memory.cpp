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
    void* memory = nullptr;
    if (posix_memalign(&memory,
                       bytes < kHugePageBytes ? alignment : std::max(alignment, kHugePageBytes),
                       bytes) != 0) {
      return nullptr;
    }
    AdviseHugePages(memory, bytes);
    return memory;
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

void HostFactory::Account::Add(size_t more) {
  size_t held = bytes;
  do {
    if (max_bytes != 0 && more > max_bytes - held) {
      Fail(ErrorCode::OutOfMemory,
           "{} more bytes, with {} in use, would pass the memory limit of {}: raise it, or use "
           "smaller inputs or fewer contexts",
           more, held, max_bytes);
    }
  } while (!bytes.compare_exchange_weak(held, held + more));
}

HostFactory::HostFactory(std::shared_ptr<Allocator> allocator, size_t max_bytes)
    : account_(std::make_shared<Account>()) {
  account_->allocator =
      allocator != nullptr ? std::move(allocator) : std::make_shared<SystemAllocator>();
  account_->max_bytes = max_bytes;
}

std::shared_ptr<void> HostFactory::Charge(size_t bytes) const {
  account_->Add(bytes);
  return {nullptr, [account = account_, bytes](void*) { account->bytes -= bytes; }};
}

std::shared_ptr<std::byte> HostFactory::Allocate(size_t bytes, size_t alignment) const {
  bytes = std::max<size_t>(bytes, 1);
  account_->Add(bytes);
  void* memory = nullptr;
  try {
    memory = account_->allocator->Allocate(bytes, alignment);
  } catch (...) {
    account_->bytes -= bytes;
    throw;
  }
  if (memory == nullptr) {
    account_->bytes -= bytes;
    Fail(ErrorCode::OutOfMemory, "cannot allocate {} bytes, with {} in use", bytes, HeldBytes());
  }
  std::shared_ptr<std::byte> owner(static_cast<std::byte*>(memory),
                                   [account = account_, bytes](std::byte* address) {
                                     account->allocator->Free(address, bytes);
                                     account->bytes -= bytes;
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
