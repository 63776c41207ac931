#include "passes/permutation.h"

#include <algorithm>
#include <numeric>
#include <ranges>

#include "ops/axes.h"

namespace tenon {
namespace {

struct Transposition {
  const Value* source;
  Permutation permutation;
};

Transposition SeeThrough(const Value* value, const Permutation& permutation) {
  if (const auto earlier = PermutationOf(value->Producer())) {
    return {value->Producer()->Input(0), Compose(*earlier, permutation)};
  }
  return {value, permutation};
}

/// Null if the graph does not compute it yet.
const Value* FindResult(const Transposition& wanted) {
  if (std::ranges::is_sorted(wanted.permutation)) {
    return wanted.source;
  }
  for (const Layer* consumer : wanted.source->Consumers()) {
    if (PermutationOf(consumer) == wanted.permutation) {
      return consumer->Output();
    }
  }
  return nullptr;
}

}  // namespace

Permutation IdentityPermutation(int rank) {
  Permutation identity(rank);
  std::iota(identity.begin(), identity.end(), 0);
  return identity;
}

Permutation Inverse(const Permutation& permutation) {
  Permutation inverse(permutation.size());
  for (int axis = 0; axis < std::ssize(permutation); ++axis) {
    inverse[permutation[axis]] = axis;
  }
  return inverse;
}

Permutation Compose(const Permutation& first, const Permutation& second) {
  Permutation both = second;
  for (int& axis : both) {
    axis = first[axis];
  }
  return both;
}

Shape Permuted(const Shape& shape, const Permutation& permutation) {
  Shape result;
  for (const int axis : permutation) {
    result.Append(shape[axis]);
  }
  return result;
}

bool MovesData(const Shape& shape, const Permutation& permutation) {
  return !std::ranges::is_sorted(permutation |
                                 std::views::filter([&](int axis) { return shape[axis] != 1; }));
}

std::optional<Permutation> PermutationOf(const Layer* layer) {
  const auto* transpose = layer != nullptr ? layer->Op().If<ops::Transpose>() : nullptr;
  if (transpose == nullptr || !layer->Input(0)->Info().shape.HasRank()) {
    return std::nullopt;
  }
  const AxisList axes = ResolvePermutation(*transpose, layer->Input(0)->Info().shape.Rank());
  return Permutation(axes.begin(), axes.end());
}

const Value* Permute(Graph& graph, const Value* value, const Permutation& permutation) {
  const Transposition wanted = SeeThrough(value, permutation);
  const Value* result = FindResult(wanted);
  return result != nullptr ? result
                           : graph.Add(ops::Transpose{wanted.permutation}, {wanted.source});
}

bool PermuteHasCost(const Value* value, const Permutation& permutation) {
  const Transposition wanted = SeeThrough(value, permutation);
  return value->GetConstant() == nullptr && FindResult(wanted) == nullptr &&
         MovesData(wanted.source->Info().shape, wanted.permutation);
}

}  // namespace tenon
