#pragma once

#include <array>
#include <span>

#include "cpu/kernels/kernel_table.h"
#include "cpu/layout.h"
#include "cpu/parallel.h"

namespace tenon::cpu {

/// An elementwise operation on tensors of any strides, which may broadcast, as few and large `Rows`
/// as their layouts allow.
class RowLoop {
 public:
  static constexpr int kMostOperands = 3;
  using Operands = std::array<const std::byte*, kMostOperands>;

  RowLoop(std::span<const Layout> operands, const Layout& output);
  RowLoop(const Layout& operand, const Layout& output) : RowLoop({&operand, 1}, output) {}

  int64_t OperandSize(size_t slot) const { return element_sizes_[slot]; }
  int64_t OutputSize() const { return element_sizes_.back(); }

  /// Calls `kernel(rows)` until every element is covered.
  template <class Kernel>
  void Run(ThreadPool& pool, const Operands& operands, std::byte* output, double cycles_each,
           const Kernel& kernel) const {
    const double unit_cycles = cycles_each * static_cast<double>(unit_elements_);
    const bool has_long_rows = unit_cycles > kPieceCycles;
    RunRanges(pool, units_, unit_cycles, [&](int64_t begin, int64_t end) {
      while (begin < end) {
        const Rows rows = Take(begin, end, operands, output);
        if (!has_long_rows) {
          kernel(rows);
          continue;
        }
        ForEachPiece(0, rows.columns, cycles_each,
                     [&](int64_t first, int64_t last) { kernel(SomeColumns(rows, first, last)); });
      }
    });
  }

 private:
  /// For the operands, and last for the output.
  using PerTensor = std::array<int64_t, kMostOperands + 1>;

  struct Axis {
    int64_t count = 1;
    PerTensor strides{};
  };

  /// The rows of as many of the units [begin, end) as lie together. It moves `begin` past them.
  Rows Take(int64_t& begin, int64_t end, const Operands& operands, std::byte* output) const;
  Rows SomeColumns(Rows rows, int64_t begin, int64_t end) const;

  /// Innermost first: the columns, the rows, and the rest.
  std::array<Axis, Shape::kMaxRank + 1> axes_{};
  int rank_ = 1;
  PerTensor element_sizes_{};
  /// What threads share out: rows, or pieces of the only one.
  int64_t units_ = 1;
  int64_t unit_elements_ = 1;
};

}  // namespace tenon::cpu
