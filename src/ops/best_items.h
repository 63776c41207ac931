#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

namespace tenon {

/// Keeps the best k of the items that it is given, in memory with room for more than k. A few stay
/// in order. Many pile up and are cut back when there is no room, so no order of arrival costs
/// much.
template <class Item, class IsBetter>
class BestItems {
 public:
  BestItems(std::span<Item> room, int64_t k, IsBetter is_better)
      : room_(room), k_(k), is_better_(is_better) {}

  /// If it returns true, later items matter only if they beat `Worst()`.
  bool Add(Item item) {
    if (k_ <= kMostInOrder) {
      int64_t place = count_;
      for (; place > 0 && is_better_(item, room_[place - 1]); --place) {
        room_[place] = room_[place - 1];
      }
      room_[place] = item;
      count_ = std::min(count_ + 1, k_);
      return count_ == k_;
    }
    room_[count_++] = item;
    if (count_ < std::ssize(room_)) {
      return false;
    }
    CutBack();
    return true;
  }

  const Item& Worst() const { return room_[k_ - 1]; }

  /// Puts the best k at the start of the memory, in order. It must have been given that many.
  void Finish() {
    if (k_ > kMostInOrder) {
      CutBack();
      std::sort(room_.begin(), room_.begin() + k_, is_better_);
    }
  }

 private:
  static constexpr int64_t kMostInOrder = 16;

  void CutBack() {
    std::nth_element(room_.begin(), room_.begin() + k_ - 1, room_.begin() + count_, is_better_);
    count_ = k_;
  }

  std::span<Item> room_;
  int64_t k_;
  int64_t count_ = 0;
  IsBetter is_better_;
};

}  // namespace tenon
