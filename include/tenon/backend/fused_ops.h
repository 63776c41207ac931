// Operators that `Compile` makes from several layers. Back ends meet them, and applications do not.
#pragma once

#include <vector>

#include "tenon/export.h"
#include "tenon/operator.h"

namespace tenon::ops {

/// softmax(scale * queries x keys + bias) x values, in float32.
///
/// Inputs: queries, keys and values, of one rank; optionally the bias; optionally a condition,
/// which replaces some products with `fill` before the bias is added. Leading axes broadcast, and
/// so do the last two inputs.
struct Attention {
  float scale = 1;
  /// The transpositions that make the inputs [..., L, D], [..., D, S] and [..., S, E], and the one
  /// that is applied to the result, [..., L, E].
  std::vector<int> query_order{};
  std::vector<int> key_order{};
  std::vector<int> value_order{};
  std::vector<int> result_order{};
  float fill = 0;
  /// The value of the condition under which a product is replaced.
  bool fills_where = false;
  /// Weights that are NaN, as those of a query that may see no key are, count as zero.
  bool zeroes_nan = false;

  /// A scale that shrinks applies before the product, and one that grows after it. The scores then
  /// overflow only where they would in the model, wherever that had its factors.
  bool ScalesQueries() const { return scale > -1 && scale < 1; }

  static constexpr int kBias = 3;
  static constexpr int kCondition = 4;

  TENON_API static const OperatorDefinition& Definition();
};

/// x / sqrt(mean(x^2) + epsilon) * scales + biases along the last axis, in float32.
///
/// Inputs: data; optionally scales and biases, each a vector as long as that axis.
struct Normalize {
  /// The data first loses its mean, as in layer normalization.
  bool centers = true;
  float epsilon = 0;

  TENON_API static const OperatorDefinition& Definition();
};

}  // namespace tenon::ops
