#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace tenon {

/// A set of numbers below a limit. It never allocates, and takes time in proportion to its members,
/// which it lists in the order of their coming.
class IndexSet {
 public:
  explicit IndexSet(size_t limit) : is_member_(limit) { members_.reserve(limit); }

  void Add(int index) {
    if (!Has(index)) {
      is_member_[index] = 1;
      members_.push_back(index);
    }
  }
  void Clear() {
    for (const int index : members_) {
      is_member_[index] = 0;
    }
    members_.clear();
  }

  bool Has(int index) const { return is_member_[index] != 0; }
  bool IsEmpty() const { return members_.empty(); }
  auto begin() const { return members_.begin(); }
  auto end() const { return members_.end(); }

 private:
  std::vector<uint8_t> is_member_;
  std::vector<int> members_;
};

}  // namespace tenon
