#include "graph/evaluation.h"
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

void BypassTransposeForShape(Graph& graph, const Layer& layer) {
  const auto* shape = layer.Op().If<ops::Shape>();
  const Layer* transpose = layer.Input(0)->Producer();
  if ((shape == nullptr && !layer.Op().Is<ops::Rank>()) || !PermutationOf(transpose)) {
    return;
  }
  if (shape == nullptr) {
    return graph.ReplaceInput(layer, 0, transpose->Input(0));
  }
  // Applied to a tensor whose dimensions are the permutation, the layer lists the axes it reads.
  const Permutation permutation = PermutationOf(transpose).value();
  const std::vector<int64_t> sizes(permutation.begin(), permutation.end());
  const TensorView probe(nullptr, TensorInfo{.shape = Shape(sizes)});
  const std::array probes = {&probe};
  const Value* axes = graph.AddConstant(Evaluate(layer.Op(), Operands(probes))[0]);
  graph.BeginRewrite({&layer});
  const Value* dimensions = graph.Add(ops::Shape{.type = shape->type}, {transpose->Input(0)});
  graph.ReplaceUses(layer.Output(), graph.Add(ops::Gather{}, {dimensions, axes}));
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
