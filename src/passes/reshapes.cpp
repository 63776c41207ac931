#include "passes/reshapes.h"

#include "passes/match.h"
#include "passes/rewrites.h"
#include "tenon/ops.h"

namespace tenon {
namespace {

bool OnlyChangesShape(const Layer& layer) {
  return layer.Op().GetDefinition().is_reshape && match::KeepsEncoding(layer) &&
         !layer.Input(0)->Info().quantization.IsPerAxis();
}

/// Whether the layer checks, in each run, that a dimension which is unknown now has some size.
/// The reshape that replaced it would take any size in silence.
bool ChecksUnknownDimension(const Layer& layer) {
  const Shape& input = layer.Input(0)->Info().shape;
  const Shape& output = layer.Output()->Info().shape;
  if (layer.Op().Is<ops::Squeeze>()) {
    return !input.HasRank() || std::ranges::count(input, Shape::kUnknown) !=
                                   std::ranges::count(output, Shape::kUnknown);
  }
  return !input.IsKnown() && output.IsKnown();
}

}  // namespace

void MergeReshapes(Graph& graph, const Layer& layer) {
  const Layer* before = layer.Input(0)->Producer();
  if (before == nullptr) {
    return;
  }
  if (layer.Op().Is<ops::Reinterpret>() && before->Op().Is<ops::Reinterpret>()) {
    graph.BeginRewrite({&layer, before});
    graph.ReplaceUses(layer.Output(), graph.Add(layer.Op(), {before->Input(0)}));
    return;
  }
  if (!OnlyChangesShape(layer) || !OnlyChangesShape(*before)) {
    return;
  }
  const Shape& shape = layer.Output()->Info().shape;
  const auto* reshape = layer.Op().If<ops::Reshape>();
  const bool loses_check = ChecksUnknownDimension(layer) || ChecksUnknownDimension(*before);
  const Value* sizes = nullptr;
  if (shape.IsKnown() || (IsFixedByElementCount(shape) && !loses_check)) {
    sizes = graph.AddIntegers({shape.begin(), shape.end()});
  } else if (reshape != nullptr && !reshape->zero_copies_dimension && !loses_check) {
    sizes = layer.Input(1);
  } else {
    return;
  }
  graph.BeginRewrite({&layer, before});
  graph.ReplaceUses(layer.Output(), graph.Add(ops::Reshape{}, {before->Input(0), sizes}));
}

}  // namespace tenon
