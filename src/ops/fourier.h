// What the kernels of `FourierTransform` have in common.
#pragma once

#include <complex>

#include "base/memory_budget.h"
#include "ops/axes.h"
#include "tenon/ops/fourier.h"

namespace tenon {

/// The lines of the data and of the result are counted in numbers, and not in their parts.
struct FourierGeometry {
  int64_t length;
  AxisSplit from;
  AxisSplit to;
};

FourierGeometry ResolveFourier(const ops::FourierTransform& op, const Operands& inputs,
                               const Shape& result);

/// exp(-2 pi i step / period), exact at each quarter of a turn.
std::complex<double> RootOfUnity(int64_t step, int64_t period);

/// Bluestein's method makes a transform of any length a convolution, whose length is a power of
/// two: the line times `chirp` is padded, transformed, multiplied by `filter`, transformed back,
/// and multiplied by `chirp` again. The filter includes the division of the inverse.
struct ChirpFilter {
  ChirpFilter() = default;
  explicit ChirpFilter(int64_t length);

  BudgetedVector<std::complex<double>> chirp;
  BudgetedVector<std::complex<double>> filter;
};

}  // namespace tenon
