#include "ops/dynamic_matmul.h"

#include <algorithm>

#include "passes/match.h"
#include "passes/rewrites.h"
#include "tenon/ops.h"

namespace tenon {
namespace {

bool IsByte(const TensorInfo& info) {
  return info.type == DataType::Int8 || info.type == DataType::UInt8;
}

/// Whether the layer takes one zero point, which a run computes, off plain bytes.
bool IsCentering(const Layer* layer) {
  if (layer == nullptr || layer->Input(1) != nullptr || layer->Input(2) == nullptr) {
    return false;
  }
  const TensorInfo& data = layer->Input(0)->Info();
  const TensorInfo& zero_point = layer->Input(2)->Info();
  return IsByte(data) && !data.quantization && data.shape.Rank() >= 2 &&
         layer->Output()->Info().type == DataType::Int16 && zero_point.type == data.type &&
         zero_point.shape.IsKnown() && zero_point.shape.ElementCount() == 1;
}

bool IsPlainProduct(const Layer* layer) {
  // So that no sum leaves int32.
  constexpr int64_t kDeepest = INT32_MAX / (UINT8_MAX * UINT8_MAX);
  if (layer == nullptr || layer->Input(2) != nullptr || layer->Input(1)->GetConstant() == nullptr) {
    return false;
  }
  const auto& product = layer->Op().As<ops::MatMul>();
  const TensorInfo& weights = layer->Input(1)->Info();
  const bool is_unscaled =
      std::ranges::all_of(weights.quantization.Scales(), [](float scale) { return scale == 1; });
  return !product.transpose_a && !product.transpose_b && IsByte(weights) && is_unscaled &&
         weights.shape.Rank() == 2 && weights.shape.ElementCount() > 0 &&
         weights.shape[0] <= kDeepest && layer->Output()->SoleConsumer() != nullptr &&
         layer->Output()->Info().GetEncoding() == Encoding{DataType::Int32};
}

}  // namespace

void RecognizeDynamicMatMul(Graph& graph, const Layer& layer) {
  const Value* y = layer.Output();
  if (y->Info().type != DataType::Float32 || match::Step(y, Multiply) == nullptr) {
    return;
  }
  const int slot = match::Producer<ops::Cast>(layer.Input(0)) != nullptr ? 0 : 1;
  const Layer* cast = match::Producer<ops::Cast>(layer.Input(slot));
  const Layer* product = cast != nullptr ? match::Producer<ops::MatMul>(cast->Input(0)) : nullptr;
  if (!IsPlainProduct(product) || cast->Output()->SoleConsumer() == nullptr) {
    return;
  }
  const Layer* centering = match::Producer<ops::DequantizeLinear>(product->Input(0));
  const Value* scales = layer.Input(1 - slot);
  const int64_t columns = product->Input(1)->Info().shape[1];
  const Shape& shape = scales->Info().shape;
  if (!IsCentering(centering) || scales->Info().type != DataType::Float32 ||
      (shape != Shape() && shape != Shape{1} && shape != Shape{columns})) {
    return;
  }
  std::vector<const Layer*> layers{product, centering, cast, &layer};
  const Value* bias = match::TakeChannelConstant(y, Add, layers);
  graph.BeginRewrite(layers);
  const Value* length = graph.AddIntegers({columns});
  graph.ReplaceUses(
      y, graph.Add(ops::DynamicMatMul{},
                   {centering->Input(0), product->Input(1),
                    bias != nullptr ? graph.Add(ops::Reshape{}, {bias, length}) : nullptr,
                    shape == Shape{columns} ? scales : graph.Add(ops::Expand{}, {scales, length}),
                    centering->Input(2)}));
}

}  // namespace tenon
