#include <algorithm>

#include "ops/sizes.h"
#include "passes/match.h"
#include "passes/permutation.h"
#include "passes/rewrites.h"
#include "tenon/ops.h"

namespace tenon {
namespace {

std::vector<int64_t> UnitAxes(const Shape& shape) {
  std::vector<int64_t> axes;
  for (int axis = 0; axis < shape.Rank(); ++axis) {
    if (shape[axis] == 1) {
      axes.push_back(axis);
    }
  }
  return axes;
}

}  // namespace

void MergeTransposes(Graph& graph, const Layer& layer) {
  const auto permutation = PermutationOf(&layer);
  if (!permutation) {
    return;
  }
  if (const Layer* before = layer.Input(0)->Producer(); PermutationOf(before)) {
    graph.BeginRewrite({&layer, before});
  } else {
    graph.BeginRewrite({&layer});
  }
  graph.ReplaceUses(layer.Output(), Permute(graph, layer.Input(0), *permutation));
}

void TakeTransposeIntoProduct(Graph& graph, const Layer& layer) {
  if (!layer.Op().Is<ops::MatMul>() || !match::IsFloatProduct(layer)) {
    return;
  }
  const Layer* transpose = layer.Input(1)->Producer();
  std::optional<Permutation> order = PermutationOf(transpose);
  if (!order || order->size() < 2 || layer.Input(1)->Info().type != DataType::Float32) {
    return;
  }
  std::iter_swap(order->rbegin(), order->rbegin() + 1);
  if (std::ranges::is_sorted(*order)) {
    ops::MatMul product = layer.Op().As<ops::MatMul>();
    product.transpose_b = !product.transpose_b;
    graph.BeginRewrite({&layer, transpose});
    graph.ReplaceUses(layer.Output(),
                      graph.Add(product, {layer.Input(0), transpose->Input(0), layer.Input(2)}));
  }
}

void BypassTransposeForSizes(Graph& graph, const Layer& layer) {
  const auto is_transposed = [](const Value* input) {
    return PermutationOf(input->Producer()).has_value();
  };
  if (!layer.Op().Is<ops::Sizes>() || std::ranges::none_of(layer.Inputs(), is_transposed)) {
    return;
  }
  ops::Sizes sizes = layer.Op().As<ops::Sizes>();
  for (Dimension& element : sizes.elements) {
    element = element.Substitute([&](Symbol symbol) {
      const auto permutation = PermutationOf(layer.Input(symbol.tensor)->Producer());
      return Dimension(
          Symbol{symbol.tensor, permutation ? (*permutation)[symbol.axis] : symbol.axis});
    });
  }
  std::vector<const Value*> inputs;
  for (const Value* input : layer.Inputs()) {
    inputs.push_back(is_transposed(input) ? input->Producer()->Input(0) : input);
  }
  if (std::ranges::none_of(sizes.elements, &Dimension::IsUnknown)) {
    graph.BeginRewrite({&layer});
    graph.ReplaceUses(layer.Output(), graph.Add(sizes, inputs));
  }
}

void ReplaceTransposeWithReshapes(Graph& graph, const Layer& layer) {
  const auto permutation = PermutationOf(&layer);
  const TensorInfo& input = layer.Input(0)->Info();
  if (!permutation || MovesData(input.shape, *permutation) || input.quantization.IsPerAxis()) {
    return;
  }
  // Unlike one `Reshape`, the pair can carry any number of unknown dimensions.
  const Value* removed = graph.AddIntegers(UnitAxes(input.shape));
  const Value* added = graph.AddIntegers(UnitAxes(Permuted(input.shape, *permutation)));
  graph.BeginRewrite({&layer});
  const Value* squeezed = graph.Add(ops::Squeeze{}, {layer.Input(0), removed});
  graph.ReplaceUses(layer.Output(), graph.Add(ops::Unsqueeze{}, {squeezed, added}));
}

}  // namespace tenon
