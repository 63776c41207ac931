// `Unary`'s functions of one element, for back ends that have no kernel of their own for some.
#pragma once

#include <algorithm>

#include "tenon/ops/elementwise.h"

namespace tenon {

/// NaN stays NaN, and crossed bounds give `highest`.
inline double Clamped(double x, double lowest, double highest) {
  return std::min(std::max(x, lowest), highest);
}

double ApplyToReal(const ops::Unary& unary, double x);

}  // namespace tenon
