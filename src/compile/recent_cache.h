#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "base/memory_budget.h"

namespace tenon {

using CacheKey = BudgetedVector<int64_t>;

/// Keeps the few items that were used last. Finding one never allocates, and finding the same one
/// again takes a single comparison.
template <class Item>
class RecentCache {
 public:
  explicit RecentCache(size_t capacity) : capacity_(capacity) {}

  /// Null if there is none.
  Item* Find(const CacheKey& key) {
    const auto found = std::ranges::find(entries_, key, &Entry::first);
    if (found == entries_.end()) {
      return nullptr;
    }
    std::rotate(entries_.begin(), found, found + 1);
    return Latest();
  }

  Item& Insert(CacheKey key, Item item) {
    if (entries_.size() == capacity_) {
      entries_.pop_back();
    }
    return entries_.emplace(entries_.begin(), std::move(key), std::move(item))->second;
  }

  /// Null if the cache is empty.
  Item* Latest() { return entries_.empty() ? nullptr : &entries_.front().second; }
  void DropLatest() { entries_.erase(entries_.begin()); }
  void Clear() { entries_.clear(); }
  size_t Size() const { return entries_.size(); }

 private:
  using Entry = std::pair<CacheKey, Item>;

  size_t capacity_;
  std::vector<Entry> entries_;
};

}  // namespace tenon
