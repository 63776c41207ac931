// The gathers and scatters, which `reference` and `cpu` both run. Each turns its indices into
// offsets in dense data, and then moves slices from or to them. An index out of range throws.
#pragma once

#include <optional>
#include <span>

#include "ops/axes.h"
#include "ops/data_movement.h"
#include "ops/runs.h"
#include "ops/stored_numbers.h"
#include "tenon/ops/elementwise.h"

namespace tenon {

/// For `Gather`, which picks the same slices from each block of [outer, length, inner].
class AxisPicker {
 public:
  AxisPicker(const ops::Gather& gather, const TensorInfo& data, const TensorInfo& indices);

  int64_t Count() const { return split_.outer * picks_; }
  int64_t SliceBytes() const { return bytes_; }

  /// Calls `visit(slice, source)` for slices [begin, end) of the output. Both count slices.
  template <class Visit>
  void ForEach(const void* indices, int64_t begin, int64_t end, const Visit& visit) const {
    is_int64_ ? Walk<int64_t>(indices, begin, end, visit)
              : Walk<int32_t>(indices, begin, end, visit);
  }

  /// Copies those slices. The caller counts the work.
  void Gather(const std::byte* data, const void* indices, std::byte* output, int64_t begin,
              int64_t end) const;

 private:
  template <class Index, class Visit>
  void Walk(const void* indices, int64_t slice, int64_t end, const Visit visit) const {
    const int64_t length = split_.length;
    while (slice < end) {
      const int64_t block = slice / picks_;
      int64_t pick = block / (split_.outer / batches_) * picks_ + slice % picks_;
      for (const int64_t stop = std::min(end, (block + 1) * picks_); slice < stop; ++slice) {
        visit(slice, block * length + ResolveIndex(LoadElement<Index>(indices, pick++), length));
      }
    }
  }

  AxisSplit split_;
  int64_t batches_;
  int64_t picks_;
  int64_t bytes_;
  bool is_int64_;
};

/// For `GatherElements`, `GatherNd` and their scatters.
class Picker {
 public:
  Picker(const Operator& op, const TensorInfo& data, const TensorInfo& indices);

  int64_t Count() const { return count_; }
  /// Elements in a slice.
  int64_t Length() const { return length_; }
  int64_t ElementSize() const { return element_size_; }
  int64_t SliceBytes() const { return length_ * element_size_; }

  /// Covers slices [begin, end) with calls of `visit(first, offsets)`. Offsets count elements.
  template <class Visit>
  void ForEachRun(const void* indices, int64_t begin, int64_t end, const Visit& visit) const {
    RunBuffer<int64_t> offsets;
    for (int64_t first = begin; first < end; first += kRunLength) {
      const std::span run(offsets.data(), std::min(kRunLength, end - first));
      axis_ ? FindElements(indices, first, run) : FindSlices(indices, first, run);
      visit(first, std::span<const int64_t>(run));
    }
  }

  /// Copies those slices. The caller counts the work.
  void Gather(const std::byte* data, const void* indices, std::byte* output, int64_t begin,
              int64_t end) const;

 private:
  /// Calls `visit(element, offset)` for single elements [begin, end).
  template <class Visit>
  void ForEachElement(const void* indices, int64_t begin, int64_t end, const Visit& visit) const;
  template <class Index, class Visit>
  void WalkElements(const void* indices, int64_t element, int64_t end, Visit visit) const;
  void FindElements(const void* indices, int64_t first, std::span<int64_t> offsets) const;
  void FindSlices(const void* indices, int64_t first, std::span<int64_t> offsets) const;

  RunReader reader_;
  Shape data_;
  Shape indices_;
  /// The data's, but zero along `axis_`.
  Strides strides_;
  int64_t element_size_;
  int64_t count_ = 0;
  int64_t length_ = 1;
  /// Only where single elements are picked.
  std::optional<int> axis_;
  int64_t axis_stride_ = 0;
  /// Only where slices are.
  int batch_axes_ = 0;
  int depth_ = 0;
  int64_t batch_slices_ = 1;
};

/// Nothing for `Replace`.
std::optional<ops::BinaryFunction> CombinationOf(const Operator& scatter);

/// Applies a scatter's updates to a copy of its data. They may meet, so they apply in order.
class Scatterer {
 public:
  Scatterer(const Operator& op, const TensorInfo& data, const TensorInfo& indices)
      : picker_(op, data, indices), combination_(CombinationOf(op)), reader_(data), writer_(data) {}

  const std::optional<ops::BinaryFunction>& Combination() const { return combination_; }
  int64_t Length() const { return picker_.Length(); }

  /// Calls `apply(updates, offsets)` for a few slices at a time, and counts the work.
  template <class Applier>
  void Run(const void* indices, const std::byte* updates, const Applier& apply) const {
    const int64_t bytes = picker_.SliceBytes();
    picker_.ForEachRun(indices, 0, picker_.Count(),
                       [&](int64_t first, std::span<const int64_t> offsets) {
                         ForEachPiece(0, std::ssize(offsets), static_cast<double>(bytes) / 4,
                                      [&](int64_t begin, int64_t end) {
                                        apply(updates + (first + begin) * bytes,
                                              offsets.subspan(begin, end - begin));
                                      });
                       });
  }

  /// In any encoding.
  void Apply(const std::byte* updates, std::span<const int64_t> offsets, std::byte* output) const;

 private:
  template <class Number, class Combine>
  void CombineInRuns(const std::byte* updates, std::span<const int64_t> offsets, std::byte* output,
                     const Combine& combine) const;

  Picker picker_;
  std::optional<ops::BinaryFunction> combination_;
  RunReader reader_;
  RunWriter writer_;
};

}  // namespace tenon
