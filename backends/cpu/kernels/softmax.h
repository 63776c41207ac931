// The float softmax. The largest input is subtracted before `beta` multiplies, which is exact where
// it matters most, and cannot overflow.
#pragma once

#include "cpu/kernels/float_rows.h"
#include "cpu/kernels/fold.h"
#include "cpu/kernels/transpose.h"

namespace tenon::cpu::TENON_ISA {

using Summer = Reducer<ops::ReduceFunction::Sum>;
using Maximizer = Reducer<ops::ReduceFunction::Maximum>;
using Minimizer = Reducer<ops::ReduceFunction::Minimum>;

/// Along consecutive elements.
inline void SoftmaxOfRow(const SoftmaxSlice& slice) {
  const float beta = slice.softmax.beta;
  const Floats peak = beta < 0
                          ? Minimizer::AcrossLanes(Minimizer::AlongRun(slice.input, slice.length))
                          : Maximizer::AcrossLanes(Maximizer::AlongRun(slice.input, slice.length));
  Rows row{1, slice.length, {slice.input, 0, false}, {}, slice.output, 0};
  MapFloats(row, [=](Floats x) { return Exp((x - peak) * beta); });
  const Floats sum = Summer::AcrossLanes(Summer::AlongRun(slice.output, slice.length));
  if (slice.softmax.logarithm) {
    MapFloats(row, [=, log = __builtin_logf(sum[0])](Floats x) { return (x - peak) * beta - log; });
  } else {
    row.a.data = slice.output;
    MapFloats(row, [share = 1.0F / sum](Floats x) { return x * share; });
  }
}

/// A vector of independent columns.
inline void SoftmaxOfColumns(const SoftmaxSlice& slice, int64_t column) {
  const float beta = slice.softmax.beta;
  const int64_t count = Least(kLanes, slice.inner - column);
  Floats peak{};
  Floats sum{};
  Fold fold{{}, slice.input + column, 1, 0, slice.length, slice.inner, count, &peak, 1, 0, 0};
  (beta < 0 ? Minimizer::Channels<1> : Maximizer::Channels<1>)(fold, 0, 1);
  Rows rows{slice.length,          count,      {fold.input, slice.inner, false}, {},
            slice.output + column, slice.inner};
  MapFloats(rows, [=](Floats x) { return Exp((x - peak) * beta); });
  fold.input = rows.output;
  fold.output = &sum;
  Summer::Channels<1>(fold, 0, 1);
  if (slice.softmax.logarithm) {
    MapFloats(rows, [=, log = Log(sum)](Floats x) { return (x - peak) * beta - log; });
  } else {
    rows.a.data = rows.output;
    MapFloats(rows, [share = 1.0F / sum](Floats x) { return x * share; });
  }
}

/// A row that would leave most of a vector idle, as a detector's two classes do, is better off as a
/// column among others.
inline void SoftmaxOfShortRows(const SoftmaxSlice& slice) {
  constexpr int64_t kRows = 8 * kLanes;
  float inputs[kWide * kRows];
  float outputs[kWide * kRows];
  const int64_t length = slice.length;
  for (int64_t row = 0; row < slice.outer; row += kRows) {
    const int64_t rows = Least(kRows, slice.outer - row);
    TransposeWords({rows, length, {slice.input + row * length, length, false}, {}, inputs, rows});
    for (int64_t column = 0; column < rows; column += kLanes) {
      SoftmaxOfColumns({inputs, outputs, 1, length, rows, slice.softmax}, column);
    }
    TransposeWords({length, rows, {outputs, rows, false}, {}, slice.output + row * length, length});
  }
}

inline void Softmax(const SoftmaxSlice& whole) {
  if (whole.inner == 1 && whole.length <= kWide) {
    return SoftmaxOfShortRows(whole);
  }
  SoftmaxSlice slice = whole;
  for (int64_t index = 0; index < whole.outer; ++index) {
    if (slice.inner == 1) {
      SoftmaxOfRow(slice);
    } else {
      for (int64_t column = 0; column < slice.inner; column += kLanes) {
        SoftmaxOfColumns(slice, column);
      }
    }
    slice.input += slice.length * slice.inner;
    slice.output += slice.length * slice.inner;
  }
}

}  // namespace tenon::cpu::TENON_ISA
