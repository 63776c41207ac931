// The parts from which top-k and the two kinds of suppression are made.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <functional>
#include <optional>
#include <span>
#include <utility>

#include "base/interruption.h"
#include "cpu/kernels/kernel_table.h"
#include "ops/detection.h"

namespace tenon::cpu {

/// A score and an index as one number. A higher score is greater, and of equal ones the earlier.
/// NaN is above all, and the two zeros are equal.
class RankedIndex {
 public:
  RankedIndex(float score, int64_t index) {
    const auto bits = std::bit_cast<uint32_t>(score + 0.0F);
    const uint32_t order = std::isnan(score) ? UINT32_MAX : bits >> 31 != 0 ? ~bits : bits | kSign;
    key_ = uint64_t{order} << 32 | ~static_cast<uint32_t>(index);
  }

  int64_t Index() const { return ~static_cast<uint32_t>(key_); }
  auto operator<=>(const RankedIndex&) const = default;

 private:
  static constexpr uint32_t kSign = 1U << 31;

  uint64_t key_;
};

/// Calls `visit(index)`, in order, for the scores that are NaN or not below `floor`. A visit may
/// raise the floor, which takes effect a little later.
template <class Visit>
void ForEachNotBelow(const KernelTable& kernels, std::span<const float> scores, const float& floor,
                     const Visit& visit) {
  std::array<int32_t, 512> positions;
  // A floor rises most at the start, so the first pieces are short.
  for (int64_t first = 0, count = 0; first < std::ssize(scores); first += count) {
    count =
        std::min(std::clamp<int64_t>(first, 32, std::ssize(positions)), std::ssize(scores) - first);
    const int64_t found = kernels.find_not_below(&scores[first], count, floor, positions.data());
    CountWork(count / 4 + 16 * found);
    for (const int32_t position : std::span(positions.data(), found)) {
      visit(first + position);
    }
  }
}

/// Candidates in memory that has room for all, of which only those that are looked at get sorted.
/// Few usually are, so at first only those above a sample's upper sixteenth join the heap.
class CandidateHeap {
 public:
  explicit CandidateHeap(std::byte* memory) : entries_(reinterpret_cast<RankedIndex*>(memory)) {}

  bool IsEmpty() const { return count_ == 0; }

  void Push(RankedIndex candidate) {
    entries_[count_++] = candidate;
    if (has_started_) {
      Admit(count_ - 1);
    }
  }

  RankedIndex PopBest() {
    if (heaped_ == 0) {
      Refill();
    }
    std::pop_heap(entries_, entries_ + heaped_);
    return std::exchange(entries_[--heaped_], entries_[--count_]);
  }

 private:
  void Admit(int64_t place) {
    if (!least_ || entries_[place] >= *least_) {
      std::swap(entries_[place], entries_[heaped_++]);
      std::push_heap(entries_, entries_ + heaped_);
    }
  }

  void Refill() {
    constexpr int64_t kSampled = 128;
    least_.reset();
    if (!std::exchange(has_started_, true) && count_ >= 4 * kSampled) {
      for (int64_t place = 0; place < kSampled; ++place) {
        std::swap(entries_[place], entries_[place * (count_ / kSampled)]);
      }
      std::nth_element(entries_, entries_ + kSampled / 16, entries_ + kSampled, std::greater());
      least_ = entries_[kSampled / 16];
    }
    ForEachPiece(0, count_, 16, [&](int64_t begin, int64_t end) {
      for (int64_t place = begin; place < end; ++place) {
        Admit(place);
      }
    });
  }

  /// The heap, and then those that are below `least_`.
  RankedIndex* entries_;
  int64_t heaped_ = 0;
  int64_t count_ = 0;
  std::optional<RankedIndex> least_;
  bool has_started_ = false;
};

/// The boxes that suppression has kept, as `OverlapSearch` wants them.
class TakenBoxes {
 public:
  static size_t Bytes(int64_t capacity) { return kRows * capacity * sizeof(float); }

  TakenBoxes(std::byte* memory, int64_t capacity)
      : rows_(reinterpret_cast<float*>(memory)), capacity_(capacity) {}

  int64_t Count() const { return count_; }
  bool IsFull() const { return count_ == capacity_; }

  void Add(const Corners& box, int32_t group) {
    for (size_t row = 0; row < kRows; ++row) {
      rows_[row * capacity_ + count_] = row < box.size() ? box[row] : std::bit_cast<float>(group);
    }
    ++count_;
  }

  /// Among those from `first` on.
  OverlapSearch Search(const Corners& box, int32_t group, int64_t first, float limit) const {
    CountWork(200 + count_ - first);
    return {box.data(), group, rows_ + first, capacity_, count_ - first, limit, false, nullptr};
  }

 private:
  static constexpr size_t kRows = 5;

  float* rows_;
  int64_t capacity_;
  int64_t count_ = 0;
};

}  // namespace tenon::cpu
