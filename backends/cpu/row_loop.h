#pragma once

#include <array>

#include "cpu/kernels/kernel_table.h"
#include "cpu/layout.h"
#include "cpu/parallel.h"

namespace tenon::cpu {

/// An elementwise operation on tensors of any strides, which may broadcast, as few and large `Rows`
/// as their layouts allow.
class RowLoop {
 public:
  /// `b` is null for one operand.
  RowLoop(const Layout& a, const Layout* b, const Layout& output);

  /// Calls `kernel(rows)` until every element is covered.
  template <class Kernel>
  void Run(ThreadPool& pool, const std::byte* a, const std::byte* b, std::byte* output,
           double cycles_each, const Kernel& kernel) const {
    RunRanges(pool, units_, cycles_each * static_cast<double>(unit_elements_),
              [&](int64_t begin, int64_t end) {
                while (begin < end) {
                  kernel(Take(begin, end, a, b, output));
                }
              });
  }

 private:
  /// Strides are for a, b and the output.
  struct Axis {
    int64_t count = 1;
    std::array<int64_t, 3> strides{};
  };

  /// The rows of as many of the units [begin, end) as lie together. It moves `begin` past them.
  Rows Take(int64_t& begin, int64_t end, const std::byte* a, const std::byte* b,
            std::byte* output) const;

  /// Innermost first: the columns, the rows, and the rest.
  std::array<Axis, Shape::kMaxRank + 1> axes_{};
  int rank_ = 1;
  std::array<int64_t, 3> element_sizes_;
  /// What threads share out: rows, or pieces of the only one.
  int64_t units_ = 1;
  int64_t unit_elements_ = 1;
};

}  // namespace tenon::cpu
