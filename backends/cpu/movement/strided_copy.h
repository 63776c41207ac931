#pragma once

#include "cpu/kernels/kernel_table.h"
#include "cpu/layout.h"
#include "tenon/thread_pool.h"

namespace tenon::cpu {

/// A copy between two layouts of one shape, planned once: it is shared among threads, and uses the
/// kernel for a transposition where it is one. The source's strides may be zero or negative.
class StridedCopy {
 public:
  StridedCopy(const Layout& source, const Strides& target);

  void Run(const KernelTable& kernels, ThreadPool& pool, const std::byte* source,
           std::byte* target) const;

 private:
  void RunPart(const KernelTable& kernels, const Shape& shape, const std::byte* source,
               std::byte* target) const;

  /// Without axes of size 1, and with those merged that can be. There is at least one.
  Shape shape_;
  Strides source_{};
  Strides target_{};
  int64_t element_size_;
  /// The last two axes are the columns and then the rows of a matrix of words to transpose.
  bool transposes_ = false;
};

}  // namespace tenon::cpu
