// The routine of every elementwise layer: a kernel on `Rows`, called until the output is covered.
#pragma once

#include <functional>

#include "cpu/routine.h"
#include "ops/run_kernels.h"

namespace tenon::cpu {

/// Rough cycles for each element: of a pass that memory bounds, of one that computes, and of a
/// generic one.
inline constexpr double kLight = 0.4;
inline constexpr double kHeavy = 1.5;
inline constexpr double kGeneric = 8;

/// One of the table's kernels, with its leading arguments bound.
using RowFunction = std::function<void(const Rows&)>;

/// The layer's inputs are the operands.
std::unique_ptr<Routine> PlanRows(std::string_view name, const Request& request, double cycles_each,
                                  RowFunction function);

/// With the operator's own kernel, for encodings that have no vector kernel. It fuses nothing.
std::unique_ptr<Routine> PlanRuns(std::string_view name, const Request& request, RunKernel kernel);

/// Other strides would work too, an element at a time, which is slower than a copy.
bool AcceptsRuns(int slot, const Layout& layout);

/// Covers the rows with calls of `visit(a, b, output)`, each a run of `kRunLength` at most.
template <class Visit>
void ForEachRun(const Rows& rows, const Visit& visit) {
  for (int64_t row = 0; row < rows.rows; ++row) {
    for (int64_t column = 0; column < rows.columns; column += kRunLength) {
      const int64_t count = std::min(kRunLength, rows.columns - column);
      const auto run_of = [&](const RowOperand& operand) {
        const int64_t stride = operand.repeats ? 0 : 1;
        return ElementRun{row * operand.row_stride + column * stride, count, stride};
      };
      visit(run_of(rows.a), run_of(rows.b), ElementRun{row * rows.output_stride + column, count});
    }
  }
}

}  // namespace tenon::cpu
