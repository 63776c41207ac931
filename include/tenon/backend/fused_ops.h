// Operators that readers emit, and that `Compile` makes from the layers that spell them out. Back
// ends meet them, and applications do not.
#pragma once

#include <cstdint>
#include <vector>

#include "tenon/export.h"
#include "tenon/operator.h"

namespace tenon::ops {

/// softmax(scale * queries x keys + bias) x values, in float32.
///
/// Inputs: queries, keys and values, of one rank, whose leading axes broadcast; then the optional
/// ones below. A query sees the keys that its length, `is_causal` and `pads_masks` leave it, and
/// gives zeros if that is none. The values of the others count for nothing if they are finite.
struct Attention {
  float scale = 1;
  /// The transpositions that make the inputs [..., L, D], [..., D, S] and [..., S, E], and the one
  /// that is applied to the result, [..., L, E]. The queries and the result keep their last axis,
  /// and that of the others stays among the last two.
  std::vector<int> query_order{};
  std::vector<int> key_order{};
  std::vector<int> value_order{};
  std::vector<int> result_order{};
  float fill = 0;
  /// The value of the condition under which a product is replaced.
  bool fills_where = false;
  /// Weights that are NaN, as those of a query whose keys are all masked are, count as zero.
  bool zeroes_nan = false;
  /// A query gives zeros if the bias or the fill is -infinity for every key that it sees.
  bool zeroes_masked = false;
  /// The last leading axis counts heads. Each head of the keys and values serves an equal share of
  /// the queries' heads, which are neighbours.
  bool groups_heads = false;
  /// A query sees no key past its own position. See `kNewKeys`.
  bool is_causal = false;
  /// The last axis of the bias and of the condition does not broadcast. It may be shorter than S,
  /// and no query sees the keys past its end.
  bool pads_masks = false;
  /// Unless this is 0, each scaled product x first becomes soft_cap * tanh(x / soft_cap).
  float soft_cap = 0;

  TENON_FIELDS(scale, query_order, key_order, value_order, result_order, fill, fills_where,
               zeroes_nan, zeroes_masked, groups_heads, is_causal, pads_masks, soft_cap)

  /// A scale that shrinks applies before the product, and one that grows after it. The scores then
  /// overflow only where they would in the model, wherever that had its factors.
  bool ScalesQueries() const { return scale > -1 && scale < 1; }

  /// The two masks, which broadcast with the scores, [..., L, S]. The condition replaces some
  /// products with `fill`, and then the bias is added.
  static constexpr int kBias = 3;
  static constexpr int kCondition = 4;
  /// For inputs of rank 4: an int64 for each index of the first axis, which says how many of its
  /// keys are valid. By default all are. A negative length counts as 0.
  static constexpr int kLengths = 5;
  /// One int64, a shape operand. The first query's position is the number of valid keys less
  /// this, and without it is 0.
  static constexpr int kNewKeys = 6;

  TENON_API static const OperatorDefinition& Definition();
};

/// Rotary position embedding. In each head, pair k of elements (a, b) becomes
/// (a cos[k] - b sin[k], a sin[k] + b cos[k]), by the cosines and sines of its token.
///
/// Inputs: float data, [B, heads, S, size] or [B, S, heads * size]; cosines and sines of any one
/// float type, both [B, S, pairs]. With a fourth input, int64 positions [B, S], those two are
/// tables [positions, pairs], and a position outside them is an error. The data's B and S may be 1
/// in the other inputs.
struct RotaryEmbedding {
  /// For data of rank 3.
  int64_t heads = 0;
  /// How many of a head's first elements are rotated, or 0 for all.
  int64_t rotated = 0;
  /// Pair k is elements 2k and 2k + 1, and not k and k + pairs.
  bool interleaved = false;

  TENON_FIELDS(heads, rotated, interleaved)

  static constexpr int kPositions = 3;

  TENON_API static const OperatorDefinition& Definition();
};

/// x / sqrt(mean(x^2) + epsilon) * scales + biases along the last axis, in float32.
///
/// Inputs: data; optionally scales and biases, each a vector as long as that axis.
struct Normalize {
  /// The data first loses its mean, as in layer normalization.
  bool centers = true;
  float epsilon = 0;

  TENON_FIELDS(centers, epsilon)
  TENON_API static const OperatorDefinition& Definition();
};

}  // namespace tenon::ops

namespace tenon {

/// The sizes of a `RotaryEmbedding`, unknown where the shapes are.
struct RotaryGeometry {
  int64_t batch;
  int64_t heads;
  int64_t tokens;
  int64_t head_size;
  int64_t pairs;
  /// Token s of batch b has position, or without positions row of cosines,
  /// b * batch_step + s * token_step.
  int64_t batch_step;
  int64_t token_step;
};

/// `by_token` is the shape of the positions, or without them of the cosines.
TENON_API RotaryGeometry ResolveRotary(const ops::RotaryEmbedding& rotary, const Shape& data,
                                       const Shape& by_token);

}  // namespace tenon
