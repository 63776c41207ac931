// A channel shuffle is exported as two reshapes around a transpose, for channels-first images.

#include <algorithm>

#include "passes/permutation.h"
#include "passes/reshapes.h"
#include "passes/rewrites.h"
#include "tenon/ops.h"

namespace tenon {
namespace {

/// The transpose that swaps `axis` with the next.
Permutation Swapping(int rank, int axis) {
  Permutation order = IdentityPermutation(rank);
  std::swap(order[axis], order[axis + 1]);
  return order;
}

/// Whether `parts` is `whole` with its channels cut in two known factors.
bool FactorsChannels(const SymbolTable& symbols, const Value* whole, const Value* parts) {
  const Shape& shape = parts->Info().shape;
  if (shape[1] <= 1 || shape[2] <= 1) {
    return false;
  }
  Dimensions joined = symbols.DimensionsOf(parts);
  joined[1] = joined[1] * joined[2];
  joined.erase(joined.begin() + 2);
  return joined == symbols.DimensionsOf(whole);
}

}  // namespace

void ShuffleChannelsLast(Graph& graph, const Layer& layer) {
  const Layer* transpose = layer.Input(0)->Producer();
  const std::optional<Permutation> order = PermutationOf(transpose);
  if (!order || order->size() < 4 || *order != Swapping(std::ssize(*order), 1) ||
      !OnlyChangesShape(layer) || transpose->Output()->SoleConsumer() != &layer) {
    return;
  }
  const Value* groups = transpose->Input(0);
  const Layer* split = groups->Producer();
  const int rank = static_cast<int>(order->size()) - 1;
  const auto has_rank = [&](const Value* value) { return value->Info().shape.Rank() == rank; };
  if (split == nullptr || !OnlyChangesShape(*split) || !has_rank(split->Input(0)) ||
      !has_rank(layer.Output()) || MayRefuseShape(graph.Symbols(), *split) ||
      MayRefuseShape(graph.Symbols(), layer) ||
      !FactorsChannels(graph.Symbols(), split->Input(0), groups) ||
      !FactorsChannels(graph.Symbols(), layer.Output(), transpose->Output())) {
    return;
  }
  graph.BeginRewrite({&layer, transpose, split});
  Permutation to_last = IdentityPermutation(rank);
  std::rotate(to_last.begin() + 1, to_last.begin() + 2, to_last.end());
  // A zero keeps a size.
  const auto with_channels = [&](const Value* pixels, std::initializer_list<int64_t> channels) {
    std::vector<int64_t> sizes(rank - 1, 0);
    sizes.insert(sizes.end(), channels);
    return graph.Add(ops::Reshape{true}, {pixels, graph.AddIntegers(sizes)});
  };
  const Shape& shape = groups->Info().shape;
  const Value* y = with_channels(Permute(graph, split->Input(0), to_last), {shape[1], shape[2]});
  y = with_channels(Permute(graph, y, Swapping(rank + 1, rank - 1)), {shape[1] * shape[2]});
  graph.ReplaceUses(layer.Output(), Permute(graph, y, Inverse(to_last)));
}

}  // namespace tenon
