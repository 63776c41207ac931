// The algebra of transposes.
#pragma once

#include <optional>
#include <vector>

#include "graph/graph.h"

namespace tenon {

/// As in `ops::Transpose`: axis k of the result is axis `permutation[k]` of the input.
using Permutation = std::vector<int>;

Permutation IdentityPermutation(int rank);
Permutation Inverse(const Permutation& permutation);
/// Transposing by `first` and then by `second`.
Permutation Compose(const Permutation& first, const Permutation& second);
Shape Permuted(const Shape& shape, const Permutation& permutation);

/// Whether transposing a tensor of this shape changes the order of its elements.
bool MovesData(const Shape& shape, const Permutation& permutation);

/// The layer's permutation, if it is a transpose whose input has a known rank. It may be null.
std::optional<Permutation> PermutationOf(const Layer* layer);

/// `value` transposed, with as few new layers as can be: it sees through a transpose that computes
/// `value`, and reuses one that exists.
const Value* Permute(Graph& graph, const Value* value, const Permutation& permutation);

/// Whether `Permute` would add a transpose that moves data in each run.
bool PermuteHasCost(const Value* value, const Permutation& permutation);

}  // namespace tenon
