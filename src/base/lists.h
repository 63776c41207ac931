#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace tenon {

/// Numbered lists that lie one after another, so that a walk over many touches few cache lines.
template <class T>
class Lists {
 public:
  /// The items so far that belong to no list make the next one.
  void EndList() { ends_.push_back(static_cast<uint32_t>(items_.size())); }
  void Add(const T& item) { items_.push_back(item); }

  std::span<const T> operator[](int list) const {
    return {items_.data() + ends_[list], items_.data() + ends_[list + 1]};
  }

 private:
  std::vector<T> items_;
  std::vector<uint32_t> ends_{0};
};

}  // namespace tenon
