// Operators on float matrices, besides their product.
#pragma once

#include "tenon/operator.h"

namespace tenon::ops {

/// From [..., M, M] to [...].
struct Determinant {
  TENON_API static const OperatorDefinition& Definition();
};

/// Attention through a state matrix S for each value head. At each step S is multiplied by
/// exp(decay), row by row, and gains the outer product of the key and u; the result is S' query.
/// Here u is the value or, given a rate, rate * (value - S' key).
///
/// Inputs, all float32: queries [B, T, Hq, K], keys [B, T, Hk, K], values [B, T, Hv, V]; optionally
/// the first state [B, Hv, K, V], by default zeros; optionally the decay [B, T, Hv, K or 1];
/// optionally the rate [B, T, Hv or 1]. Neighbouring heads share one of a kind that has fewer: Hk
/// divides Hv, and the smaller of Hq and Hv divides the larger.
///
/// Outputs: the results [B, T, max(Hq, Hv), V], and the last state.
struct LinearAttention {
  /// Adds a third output: the state after each step, [B, T, Hv, K, V].
  bool all_states = false;

  TENON_FIELDS(all_states)
  TENON_API static const OperatorDefinition& Definition();
};

}  // namespace tenon::ops
