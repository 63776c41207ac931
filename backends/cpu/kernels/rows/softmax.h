// The float softmax. The largest input is subtracted before `beta` multiplies, which is exact where
// it matters most, and cannot overflow.
#pragma once

#include "cpu/kernels/movement/transpose.h"
#include "cpu/kernels/rows/float_rows.h"
#include "cpu/kernels/rows/reduction.h"

namespace tenon::cpu::TENON_ISA {

using Summer = Reducer<ops::ReduceFunction::Sum>;
using Maximizer = Reducer<ops::ReduceFunction::Maximum>;
using Minimizer = Reducer<ops::ReduceFunction::Minimum>;

/// `MapFloats` over one row or a few columns, with stops on the way if they are very long.
template <class Function>
[[gnu::always_inline]] inline void MapInPieces(const Rows& rows, const Function& function) {
  const bool is_row = rows.rows == 1;
  const int64_t length = is_row ? rows.columns : rows.rows;
  Rows piece = rows;
  for (int64_t first = 0; first < length; first += kStepsBetweenStops) {
    AllowStopAt(first);
    (is_row ? piece.columns : piece.rows) = Least(kStepsBetweenStops, length - first);
    piece.a.data =
        static_cast<const float*>(rows.a.data) + first * (is_row ? 1 : rows.a.row_stride);
    piece.output = static_cast<float*>(rows.output) + first * (is_row ? 1 : rows.output_stride);
    MapFloats(piece, function);
  }
}

/// The logarithm of the sum of the exponentials, where `total(f)` sums `f` over the inputs. The
/// peaks' terms, which are 1, are counted apart, so that a sum close to 1 keeps its small part.
template <class Total>
Floats LogOfSum(Floats peak, float beta, const Total& total) {
  const Floats peaks = total([=](Floats x) { return x == peak ? Splat(1) : Splat(0); });
  Floats rest =
      total([=](Floats x) { return x - peak == 0 ? Splat(0) : ExpOfNegative((x - peak) * beta); });
  for (int lane = 0; lane < kLanes; ++lane) {
    rest[lane] = __builtin_log1pf(rest[lane] + (peaks[lane] - 1));
  }
  return rest;
}

/// Along consecutive elements.
inline void SoftmaxOfRow(const SoftmaxSlice& slice) {
  const float beta = slice.softmax.beta;
  const Floats peak = beta < 0
                          ? Minimizer::AcrossLanes(Minimizer::AlongRun(slice.input, slice.length))
                          : Maximizer::AcrossLanes(Maximizer::AlongRun(slice.input, slice.length));
  Rows row{1, slice.length, {slice.input, 0, false}, {}, slice.output, 0};
  const auto total = [&](auto term) {
    MapInPieces(row, term);
    return Summer::AcrossLanes(Summer::AlongRun(slice.output, slice.length));
  };
  if (slice.softmax.logarithm) {
    const Floats log = LogOfSum(peak, beta, total);
    MapInPieces(row, [=](Floats x) { return (x - peak) * beta - log; });
  } else {
    const Floats sum = total([=](Floats x) { return ExpOfNegative((x - peak) * beta); });
    row.a.data = slice.output;
    MapInPieces(row, [share = 1.0F / sum](Floats x) { return x * share; });
  }
}

/// A vector of independent columns.
inline void SoftmaxOfColumns(const SoftmaxSlice& slice, int64_t column) {
  const float beta = slice.softmax.beta;
  const int64_t count = Least(kLanes, slice.columns - column);
  Floats peak{};
  Floats sum{};
  WindowReduction reduction{
      {}, slice.input + column, 1, 0, slice.length, slice.inner, count, &peak, 1, 0, 0};
  (beta < 0 ? Minimizer::Channels<1> : Maximizer::Channels<1>)(reduction, 0, 1);
  Rows rows{slice.length,          count,      {reduction.input, slice.inner, false}, {},
            slice.output + column, slice.inner};
  reduction.input = rows.output;
  reduction.output = &sum;
  const auto total = [&](auto term) {
    MapInPieces(rows, term);
    Summer::Channels<1>(reduction, 0, 1);
    return sum;
  };
  if (slice.softmax.logarithm) {
    const Floats log = LogOfSum(peak, beta, total);
    MapInPieces(rows, [=](Floats x) { return (x - peak) * beta - log; });
  } else {
    total([=](Floats x) { return ExpOfNegative((x - peak) * beta); });
    rows.a.data = rows.output;
    MapInPieces(rows, [share = 1.0F / sum](Floats x) { return x * share; });
  }
}

/// A row that would leave most of a vector idle, as a detector's two classes do, is better off as a
/// column among others.
inline void SoftmaxOfShortRows(const SoftmaxSlice& slice) {
  constexpr int64_t kRows = 8 * kLanes;
  float inputs[2 * kLanes * kRows];
  float outputs[2 * kLanes * kRows];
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
  if (whole.inner == 1 && whole.length <= 2 * kLanes) {
    return SoftmaxOfShortRows(whole);
  }
  SoftmaxSlice slice = whole;
  for (int64_t index = 0; index < whole.outer; ++index) {
    if (slice.inner == 1) {
      SoftmaxOfRow(slice);
    } else {
      for (int64_t column = 0; column < slice.columns; column += kLanes) {
        SoftmaxOfColumns(slice, column);
      }
    }
    slice.input += slice.length * slice.inner;
    slice.output += slice.length * slice.inner;
  }
}

}  // namespace tenon::cpu::TENON_ISA
