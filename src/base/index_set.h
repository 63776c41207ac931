#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <vector>

namespace tenon {

/// A set of numbers below a limit. It never allocates, and takes time in proportion to its members,
/// which it lists in the order of their coming.
class IndexSet {
 public:
  explicit IndexSet(size_t limit) : is_member_(limit), members_(limit) {}

  void Add(int index) {
    if (!Has(index)) {
      is_member_[index] = 1;
      members_[count_++] = index;
    }
  }
  /// Adds all numbers, and lists them in rising order.
  void Fill() {
    std::ranges::fill(is_member_, 1);
    std::iota(members_.begin(), members_.end(), 0);
    count_ = members_.size();
  }
  void Clear() {
    for (const int index : *this) {
      is_member_[index] = 0;
    }
    count_ = 0;
  }

  bool Has(int index) const { return is_member_[index] != 0; }
  bool IsEmpty() const { return count_ == 0; }
  const int* begin() const { return members_.data(); }
  const int* end() const { return members_.data() + count_; }

 private:
  std::vector<uint8_t> is_member_;
  std::vector<int> members_;
  size_t count_ = 0;
};

}  // namespace tenon
