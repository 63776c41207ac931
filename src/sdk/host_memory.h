#pragma once

#include <cstddef>
#include <memory>

#include "base/memory_budget.h"
#include "tenon/backend/tensor_handle_factory.h"
#include "tenon/memory.h"

namespace tenon {

/// Plain memory, from the application's allocator or the system's. It reports no capabilities.
class HostFactory final : public TensorHandleFactory {
 public:
  /// A null allocator stands for the system's.
  explicit HostFactory(std::shared_ptr<Allocator> allocator = nullptr,
                       std::shared_ptr<MemoryBudget> budget = std::make_shared<MemoryBudget>(0));

  /// Uninitialized bytes. They count towards `HeldBytes` until their last owner goes.
  std::shared_ptr<std::byte> Allocate(size_t bytes, size_t alignment = 64) const;
  const MemoryBudget& Budget() const { return *budget_; }
  /// All that is charged to the budget, by this factory or otherwise.
  size_t HeldBytes() const { return budget_->HeldBytes(); }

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

  /// Whether tensors that grow may be given much more than they need. Not under a memory limit.
  bool HasRoomToSpare() const { return has_room_to_spare_; }
  void SetRoomToSpare(bool has_room) { has_room_to_spare_ = has_room; }

 private:
  std::shared_ptr<Allocator> allocator_;
  std::shared_ptr<MemoryBudget> budget_;
  size_t alignment_ = 64;
  bool has_room_to_spare_ = true;
};

}  // namespace tenon
