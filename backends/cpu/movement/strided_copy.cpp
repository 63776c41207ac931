#include "cpu/movement/strided_copy.h"

#include <cstring>

#include "base/strided_copy.h"
#include "cpu/parallel.h"
#include "ops/strided_walk.h"

namespace tenon::cpu {
namespace {

/// Calls `visit(source, target)` with the offsets of each position on the first `rank` axes.
template <class Visit>
void ForEachOuter(const Shape& shape, int rank, const Strides& source, const Strides& target,
                  const Visit& visit) {
  const Shape outer(std::span(shape.begin(), rank));
  StridedWalk from(outer, source);
  StridedWalk to(outer, target);
  for (int64_t left = outer.ElementCount(); left > 0; --left, from.Next(), to.Next()) {
    visit(from.Offset(), to.Offset());
  }
}

}  // namespace

StridedCopy::StridedCopy(const Layout& source, const Strides& target)
    : element_size_(source.ElementSize()) {
  int last = -1;
  for (int axis = 0; axis < source.info.shape.Rank(); ++axis) {
    const int64_t count = source.info.shape[axis];
    if (count == 1) {
      continue;
    }
    if (last >= 0 && source_[last] == source.strides[axis] * count &&
        target_[last] == target[axis] * count) {
      shape_[last] *= count;
    } else {
      shape_.Append(count);
      ++last;
    }
    source_[last] = source.strides[axis];
    target_[last] = target[axis];
  }
  if (last < 0) {
    shape_.Append(1);
    return;
  }
  // `CopyStrided` interleaves two rows in vectors too, and has no call for each pair.
  if (element_size_ != sizeof(uint32_t) || target_[last] != 1 || source_[last] <= 1 ||
      shape_[last] == 2) {
    return;
  }
  const int dense = static_cast<int>(std::ranges::find(source_, 1) - source_.begin());
  if (dense < last) {
    transposes_ = true;
    std::swap(shape_[dense], shape_[last - 1]);
    std::swap(source_[dense], source_[last - 1]);
    std::swap(target_[dense], target_[last - 1]);
  }
}

void StridedCopy::Run(const KernelTable& kernels, ThreadPool& pool, const std::byte* source,
                      std::byte* target) const {
  const int64_t bytes = shape_.ElementCount() * element_size_;
  if (bytes == 0) {
    return;
  }
  // A stream's state is moved in many such copies, which take less time than getting ready for
  // more.
  constexpr int64_t kMostPlainBytes = 64 * 1024;
  if (shape_.Rank() == 1 && source_[0] == 1 && target_[0] == 1 && bytes <= kMostPlainBytes) {
    std::memmove(target, source, bytes);
    return;
  }
  const double cycles_each = static_cast<double>(bytes) / static_cast<double>(8 * shape_[0]);
  RunRanges(pool, shape_[0], cycles_each, [&](int64_t begin, int64_t end) {
    Shape part = shape_;
    part[0] = end - begin;
    RunPart(kernels, part, source + begin * source_[0] * element_size_,
            target + begin * target_[0] * element_size_);
  });
}

void StridedCopy::RunPart(const KernelTable& kernels, const Shape& shape, const std::byte* source,
                          std::byte* target) const {
  constexpr int64_t kShortestFill = 4;
  constexpr int64_t kMostUncountedFill = 1024;
  const int last = shape.Rank() - 1;
  const bool fills_bytes = source_ == Strides{} && target_[last] == 1 &&
                           shape[last] >= kShortestFill &&
                           std::equal(source + 1, source + element_size_, source);
  if (transposes_) {
    ForEachOuter(shape, last - 1, source_, target_, [&](int64_t from, int64_t to) {
      ForEachPiece(
          0, shape[last], static_cast<double>(shape[last - 1]) / 2,
          [&](int64_t begin, int64_t end) {
            kernels.transpose_words({.rows = end - begin,
                                     .columns = shape[last - 1],
                                     .a = {source + (from + begin * source_[last]) * element_size_,
                                           source_[last], false},
                                     .b = {},
                                     .output = target + (to + begin) * element_size_,
                                     .output_stride = target_[last - 1]});
          });
    });
  } else if (fills_bytes) {
    ForEachOuter(shape, last, source_, target_, [&](int64_t /*from*/, int64_t to) {
      const int64_t bytes = shape[last] * element_size_;
      const int byte = static_cast<int>(*source);
      if (bytes <= kMostUncountedFill) {
        std::memset(target + to * element_size_, byte, bytes);
      } else {
        FillBytes(target + to * element_size_, byte, bytes);
      }
    });
  } else {
    CopyStrided(shape, element_size_, source, source_, target, target_);
  }
}

}  // namespace tenon::cpu
