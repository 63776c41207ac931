#pragma once

#include "tenon/operator.h"

namespace tenon::ops {

/// x / sqrt(mean(x^2) + epsilon) * scales + biases along the last axis, in float32. Only
/// `RecognizeNormalization` makes one.
///
/// Inputs: data; optionally scales and biases, each a vector as long as that axis.
struct Normalize {
  /// The data first loses its mean, as in layer normalization.
  bool centers = true;
  float epsilon = 0;

  static const OperatorDefinition& Definition();
};

}  // namespace tenon::ops
