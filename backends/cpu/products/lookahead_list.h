#pragma once

#include <array>
#include <cstdint>

#include "cpu/kernels/products/gemm_table.h"

namespace tenon::cpu {

/// Gathers the ranges of a `Lookahead`, in the order in which they are needed. It is only a hint,
/// so it drops what it has no room for.
class LookaheadList {
 public:
  /// The bytes need not be valid.
  void Add(const void* origin, int64_t begin, int64_t end) {
    constexpr uintptr_t kLine = 64;
    const Lookahead::Range range{(reinterpret_cast<uintptr_t>(origin) + begin) & ~(kLine - 1),
                                 reinterpret_cast<uintptr_t>(origin) + end};
    if (begin >= end) {
      return;
    }
    if (count_ > 0 && ranges_[count_ - 1].end - range.begin < kLine) {
      ranges_[count_ - 1].end = range.end;
    } else if (count_ < ranges_.size()) {
      ranges_[count_++] = range;
    }
    bytes_ += end - begin;
  }

  /// For a GEMM's blocks that have about so many products in all. Null if there is no range.
  Lookahead* SpreadOver(int64_t products) {
    lookahead_ = {ranges_.data(), ranges_.data() + count_,
                  static_cast<float>(bytes_) / static_cast<float>(products)};
    return count_ > 0 ? &lookahead_ : nullptr;
  }

 private:
  std::array<Lookahead::Range, 48> ranges_;
  size_t count_ = 0;
  int64_t bytes_ = 0;
  Lookahead lookahead_{};
};

}  // namespace tenon::cpu
