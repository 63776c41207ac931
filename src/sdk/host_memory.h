#pragma once

#include <atomic>
#include <cstddef>
#include <memory>

#include "tenon/backend/tensor_handle_factory.h"
#include "tenon/memory.h"

namespace tenon {

/// Plain memory, from the application's allocator or the system's. It reports no capabilities.
class HostFactory final : public TensorHandleFactory {
 public:
  /// A null allocator stands for the system's, and a `max_bytes` of 0 for no bound on `HeldBytes`.
  explicit HostFactory(std::shared_ptr<Allocator> allocator = nullptr, size_t max_bytes = 0);

  /// Uninitialized bytes. They count towards `HeldBytes` until their last owner goes.
  std::shared_ptr<std::byte> Allocate(size_t bytes, size_t alignment = 64) const;
  /// Counts memory from another source likewise, for as long as the result lives.
  std::shared_ptr<void> Charge(size_t bytes) const;
  size_t HeldBytes() const { return account_->bytes; }

  std::string_view GetId() const override { return "host"; }
  bool SupportsSubTensor(size_t /*offset*/) const override { return true; }
  MemorySourceFlags GetImportFlags() const override {
    return {MemorySource::Malloc, MemorySource::DmaBuf};
  }
  MemorySourceFlags GetExportFlags() const override { return {MemorySource::Malloc}; }
  std::unique_ptr<Buffer> AllocateBuffer(size_t bytes) const override;
  void ImportBuffer(const Memory& memory, size_t bytes,
                    std::unique_ptr<Buffer>& buffer) const override;

  size_t GetAlignment() const override { return alignment_; }
  /// Aligns tensors at least this well, so that a factory that needs it can import them.
  void RaiseAlignment(size_t alignment);

 private:
  struct Account {
    /// Throws if the bound does not allow it.
    void Add(size_t more);

    std::shared_ptr<Allocator> allocator;
    size_t max_bytes = 0;
    std::atomic<size_t> bytes{0};
  };

  std::shared_ptr<Account> account_;
  size_t alignment_ = 64;
};

}  // namespace tenon
