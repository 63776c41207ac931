// Bounding what a model can make Tenon allocate. A thread that loads, compiles, plans or runs does
// so under a budget, and every `Tensor` and `BudgetedVector` that it makes is charged to that for
// as long as it lives. So all that grows with a tensor's dimensions belongs in one of those two.
#pragma once

#include <atomic>
#include <cstddef>
#include <memory>
#include <utility>
#include <vector>

namespace tenon {

class MemoryBudget : public std::enable_shared_from_this<MemoryBudget> {
 public:
  enum class Kind {
    Engine,   ///< The application's limit.
    Loading,  ///< A limit that grows with the constants that are found.
  };

  /// A `max_bytes` of 0 is no limit.
  explicit MemoryBudget(size_t max_bytes, Kind kind = Kind::Engine)
      : total_(std::make_shared<Total>(max_bytes, kind)) {}
  /// Another with the same limit and the same total, and with spare bytes of its own.
  std::shared_ptr<MemoryBudget> CreateSibling() const;

  /// Throws `OutOfMemory` if the limit does not allow it.
  void Add(size_t bytes);
  void Remove(size_t bytes) { total_->held_bytes -= bytes; }
  size_t HeldBytes() const { return total_->held_bytes; }

  /// Raises the calling thread's limit, if it is loading a model.
  static void AllowLoading(size_t bytes);

 private:
  friend class Charge;

  struct Total {
    Total(size_t limit, Kind whose) : max_bytes(limit), kind(whose) {}

    std::atomic<size_t> max_bytes;
    Kind kind;
    std::atomic<size_t> held_bytes{0};
  };

  /// This much of the charges is not counted, so that a small model's total is that of its weights
  /// and arenas, whatever it holds for a moment.
  static constexpr size_t kSpareBytes = size_t{1} << 20;

  std::shared_ptr<Total> total_;
  std::atomic<size_t> spare_bytes_held_{0};
};

/// Makes the calling thread work under a budget, or with null under none, for a scope.
class BudgetScope {
 public:
  explicit BudgetScope(MemoryBudget* budget) : outer_(std::exchange(current, budget)) {}
  BudgetScope(const BudgetScope&) = delete;
  BudgetScope& operator=(const BudgetScope&) = delete;
  ~BudgetScope() { current = outer_; }

  static MemoryBudget* Current() { return current; }

 private:
  static constinit inline thread_local MemoryBudget* current = nullptr;

  MemoryBudget* outer_;
};

/// Bytes that count against a budget for as long as this lives.
class Charge {
 public:
  /// Charges the calling thread's budget, if it has one. Throws `OutOfMemory` past its limit.
  explicit Charge(size_t bytes);
  Charge(Charge&& other) noexcept = default;
  Charge& operator=(Charge&& other) = delete;
  ~Charge();

 private:
  std::shared_ptr<MemoryBudget> budget_;
  size_t bytes_;
  bool is_spare_ = false;
};

/// Memory that keeps its own charge, aligned as by `new`.
void* AllocateCharged(size_t bytes);
void FreeCharged(void* memory) noexcept;

// NOLINTBEGIN(readability-identifier-naming,google-explicit-constructor): as the standard asks
template <class T>
struct BudgetedAllocator {
  using value_type = T;

  BudgetedAllocator() = default;
  template <class Other>
  BudgetedAllocator(const BudgetedAllocator<Other>& /*other*/) {}

  T* allocate(size_t count) { return static_cast<T*>(AllocateCharged(count * sizeof(T))); }
  void deallocate(T* memory, size_t /*count*/) { FreeCharged(static_cast<void*>(memory)); }
  bool operator==(const BudgetedAllocator&) const = default;
};
// NOLINTEND(readability-identifier-naming,google-explicit-constructor)

template <class T>
using BudgetedVector = std::vector<T, BudgetedAllocator<T>>;

}  // namespace tenon
