#pragma once

#include "tenon/operator.h"

namespace tenon::ops {

/// The discrete Fourier transform, of any length. The last axis of the data and of the result has
/// size 1 for real numbers, or 2 for real and imaginary parts.
///
/// Inputs: float data; optionally the length as one integer, to which the signal is cut or padded
/// with zeros; optionally the axis as one integer, by default -2.
struct FourierTransform {
  /// The inverse transform divides by the length.
  bool inverse = false;
  /// The signal is real, and its spectrum is only the first length / 2 + 1 bins. The inverse then
  /// has a length of 2 * (bins - 1) by default.
  bool one_sided = false;

  TENON_FIELDS(inverse, one_sided)
  TENON_API static const OperatorDefinition& Definition();
};

}  // namespace tenon::ops
