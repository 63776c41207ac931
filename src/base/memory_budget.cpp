#include "base/memory_budget.h"

#include <new>

#include "base/arithmetic.h"
#include "base/check.h"
#include "base/huge_pages.h"

namespace tenon {
namespace {

/// Adds `bytes` to `held` unless that would pass `limit`.
bool TryAdd(std::atomic<size_t>& held, size_t bytes, size_t limit) {
  size_t before = held;
  do {
    if (bytes > limit - before) {
      return false;
    }
  } while (!held.compare_exchange_weak(before, before + bytes));
  return true;
}

/// What lies before the memory of `AllocateCharged`.
struct alignas(std::max_align_t) Header {
  Charge charge;
};

}  // namespace

std::shared_ptr<MemoryBudget> MemoryBudget::CreateSibling() const {
  auto sibling = std::make_shared<MemoryBudget>(0);
  sibling->total_ = total_;
  return sibling;
}

void MemoryBudget::Add(size_t bytes) {
  const size_t limit = total_->max_bytes;
  if (limit == 0) {
    total_->held_bytes += bytes;
    return;
  }
  if (TryAdd(total_->held_bytes, bytes, limit)) {
    return;
  }
  RequireSupported(total_->kind != Kind::Loading,
                   "reading it takes {} more bytes, which is out of proportion to what it stores",
                   bytes);
  Fail(ErrorCode::OutOfMemory,
       "{} more bytes, with {} in use, would pass the memory limit of {}: raise it, or use "
       "smaller inputs or fewer contexts",
       bytes, HeldBytes(), limit);
}

void MemoryBudget::AllowLoading(size_t bytes) {
  const MemoryBudget* budget = BudgetScope::Current();
  if (budget != nullptr && budget->total_->kind == Kind::Loading) {
    TryAdd(budget->total_->max_bytes, bytes, SIZE_MAX);
  }
}

Charge::Charge(size_t bytes) : bytes_(bytes) {
  if (MemoryBudget* budget = BudgetScope::Current()) {
    is_spare_ = TryAdd(budget->spare_bytes_held_, bytes, MemoryBudget::kSpareBytes);
    if (!is_spare_) {
      budget->Add(bytes);
    }
    budget_ = budget->shared_from_this();
  }
}

Charge::~Charge() {
  if (budget_ != nullptr) {
    (is_spare_ ? budget_->spare_bytes_held_ : budget_->total_->held_bytes) -= bytes_;
  }
}

void* AllocateCharged(size_t bytes) {
  const size_t total = CheckedAdd(bytes, sizeof(Header));
  Charge charge(total);
  void* block = ::operator new(total);
  std::unique_ptr<void, void (*)(void*)> memory(new (block) Header{std::move(charge)} + 1,
                                                FreeCharged);
  if (IsWorthFaultingIn(bytes)) {
    // The standard library fills it with no chance to stop.
    FaultIn(static_cast<std::byte*>(memory.get()), bytes);
  }
  return memory.release();
}

void FreeCharged(void* memory) noexcept {
  Header* header = static_cast<Header*>(memory) - 1;
  header->~Header();
  ::operator delete(header);
}

}  // namespace tenon
