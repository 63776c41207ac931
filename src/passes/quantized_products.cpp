#include "passes/quantized_products.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/arithmetic.h"
#include "base/narrow_types.h"
#include "graph/constant_recipe.h"
#include "ops/block_matmul.h"
#include "ops/elements.h"
#include "ops/linear_quantization.h"
#include "ops/strided_walk.h"
#include "passes/match.h"
#include "tenon/ops/convolution.h"
#include "tenon/ops/elementwise.h"

namespace tenon {
namespace {

using match::IsFloatProduct;
using match::WeightChannelAxis;

/// Fewer weights than this stay in a cache as floats, which are quicker to use.
constexpr int64_t kLeastQuantizedWeights = 16 * 1024;
/// With shorter blocks, the scales and zero points would take most of the memory.
constexpr int64_t kLeastBlockSize = 8;

/// Whether back ends run the product in any encodings. Others are fast only on floats or on bytes.
bool IsCommonProduct(const Layer& product) {
  const Shape& weights = product.Input(1)->Info().shape;
  return product.Op().Is<ops::MatMul>() ||
         (product.Op().Is<ops::Convolution>() && weights.IsKnown() && weights.Rank() <= 4);
}

/// The source of the product's weights, if the product can take it.
const Value* QuantizedWeights(const Layer& product) {
  const Value* weights = QuantizedSource(product.Input(1));
  const bool suits =
      weights != nullptr && (!weights->Info().quantization.IsPerAxis() ||
                             weights->Info().quantization.Axis() == WeightChannelAxis(product));
  return suits ? weights : nullptr;
}

/// The `parameters` of a `BlockMatMul`, as a recipe over those of a `DequantizeLinear`.
Constant BlockParameters(const Layer& dequantize, int depth_axis) {
  Shape blocks = dequantize.Input(0)->Info().shape;
  blocks[depth_axis] =
      DivideRoundingUp(blocks[depth_axis], dequantize.Op().As<ops::DequantizeLinear>().block_size);
  const TensorInfo info{DataType::Float32, {blocks[1 - depth_axis], blocks[depth_axis], 2}};
  const Constant scales = *dequantize.Input(1)->GetConstant();
  const Constant zero_points = dequantize.Input(2) != nullptr ? *dequantize.Input(2)->GetConstant()
                                                              : Constant(Tensor(TensorInfo{}));
  const auto recipe = [=] {
    Tensor pairs(info);
    float* target = pairs.MutableView().AsMutable<float>().data();
    for (const Constant* constant : {&zero_points, &scales}) {
      const Tensor given = constant->Load();
      const ElementReader reader(given.View());
      const Strides strides = ParameterLayout(blocks, given.Info().shape, depth_axis, 1).strides;
      StridedWalk walk({info.shape[0], info.shape[1]},
                       {strides[1 - depth_axis], strides[depth_axis]});
      for (int64_t index = 0; index < blocks.ElementCount(); ++index, walk.Next()) {
        target[2 * index] = static_cast<float>(reader.Stored(walk.Offset()));
      }
      ++target;
    }
    return pairs;
  };
  const Digest how =
      Combine({DigestOf("block parameters"), Digest{static_cast<uint64_t>(depth_axis), 0}});
  return ConstantRecipe::Make(info, {.load = recipe, .how = how, .sources = {scales, zero_points}});
}

void KeepBlocksQuantized(Graph& graph, const Layer& layer, const Layer& dequantize) {
  const auto& matmul = layer.Op().As<ops::MatMul>();
  const auto& op = dequantize.Op().As<ops::DequantizeLinear>();
  const Value* codes = dequantize.Input(0);
  const DataType type = codes->Info().type;
  const int depth_axis = matmul.transpose_b ? 1 : 0;
  const auto is_constant = [](const Value* input) {
    return input == nullptr || input->GetConstant() != nullptr;
  };
  if (!std::ranges::all_of(dequantize.Inputs(), is_constant) || dequantize.Input(1) == nullptr ||
      !IsInteger(type) || SizeOf(type) != 1 || codes->Info().shape.Rank() != 2 ||
      codes->Info().shape.ElementCount() == 0 || op.block_size < kLeastBlockSize ||
      (op.axis != depth_axis && op.axis != depth_axis - 2)) {
    return;
  }
  graph.BeginRewrite({&layer, &dequantize});
  if (BitsOf(type) == 2) {
    codes = graph.Add(ops::Cast{DataType::Int4}, {codes});
  }
  const int64_t block_size = std::min(op.block_size, codes->Info().shape[depth_axis]);
  const ops::BlockMatMul blocked{matmul, block_size, BlockParameters(dequantize, depth_axis)};
  graph.ReplaceUses(layer.Output(), graph.Add(blocked, {layer.Input(0), codes, layer.Input(2)}));
}

/// A depthwise convolution has too few weights to matter.
bool CanKeepWeights(const Layer& product, const TensorInfo& weights) {
  return IsCommonProduct(product) && SizeOf(weights.type) == 1 &&
         weights.shape.ElementCount() >= kLeastQuantizedWeights &&
         (product.Op().Is<ops::MatMul>() || weights.shape[weights.shape.Rank() - 1] > 1);
}

}  // namespace

const Value* QuantizedSource(const Value* value) {
  const Layer* layer = match::Producer<ops::Dequantize>(value);
  if (layer == nullptr || value->Info().type != DataType::Float32) {
    return nullptr;
  }
  const TensorInfo& source = layer->Input(0)->Info();
  return source.quantization && SizeOf(source.type) <= 2 && !IsNarrow(source.type) ? layer->Input(0)
                                                                                   : nullptr;
}

std::optional<IntegerProduct> IntegerProduct::Find(const Layer& layer) {
  if (const auto* binary = layer.Op().If<ops::Binary>()) {
    const int slot = layer.Input(0)->GetConstant() != nullptr ? 1 : 0;
    const Value* bias = layer.Input(1 - slot);
    const Layer* product = layer.Input(slot)->Producer();
    if (binary->function != ops::BinaryFunction::Add || bias->GetConstant() == nullptr ||
        product == nullptr || !IsFloatProduct(*product) ||
        layer.Input(slot)->SoleConsumer() == nullptr) {
      return std::nullopt;
    }
    std::optional<IntegerProduct> found = Find(*product);
    if (!found || found->bias_ != nullptr || bias->Info().shape != Shape{found->channels_}) {
      return std::nullopt;
    }
    found->bias_ = bias;
    found->rounded_ = found->RoundBias();
    found->layers_.push_back(&layer);
    return found;
  }
  if (!IsFloatProduct(layer)) {
    return std::nullopt;
  }
  IntegerProduct product;
  product.layers_ = {&layer};
  product.data_ = QuantizedSource(layer.Input(0));
  product.weights_ = QuantizedWeights(layer);
  product.bias_ = layer.Input(2);
  if (product.data_ == nullptr || product.weights_ == nullptr ||
      product.data_->Info().quantization.IsPerAxis() || WeightChannelAxis(layer) < 0) {
    return std::nullopt;
  }
  product.channels_ = product.weights_->Info().shape[WeightChannelAxis(layer)];
  product.rounded_ = product.RoundBias();
  return product;
}

std::optional<IntegerProduct::RoundedBias> IntegerProduct::RoundBias() const {
  if (bias_ == nullptr || bias_->GetConstant() == nullptr) {
    return std::nullopt;
  }
  const Tensor bias = bias_->GetConstant()->Load();
  const double data_scale = data_->Info().quantization.Scale();
  const std::span<const float> scales = weights_->Info().quantization.Scales();
  RoundedBias rounded;
  rounded.units.reserve(bias.As<float>().size());
  for (const double real : bias.As<float>()) {
    const double unit = data_scale * scales[scales.size() > 1 ? rounded.units.size() : 0];
    const double units = std::rint(real / unit);
    if (!(std::fabs(units) < 0x1p53)) {
      return std::nullopt;
    }
    rounded.units.push_back(static_cast<int64_t>(units));
    // A stored bias has been through a few roundings to float32 on its way here.
    if (const double error = std::fabs(units * unit - real); error > std::fabs(real) * 0x1p-22) {
      rounded.error = std::max(rounded.error, error);
    }
  }
  return rounded;
}

bool IntegerProduct::CanStore(const Encoding& encoding) const {
  const bool is_common = IsCommonProduct(*layers_.front());
  if (!is_common && std::max({SizeOf(data_->Info().type), SizeOf(weights_->Info().type),
                              SizeOf(encoding.type)}) > 1) {
    return false;
  }
  if (bias_ == nullptr) {
    return true;
  }
  constexpr double kLargestErrorInSteps = 1.0 / 64;
  return rounded_ &&
         rounded_->error <=
             (encoding.quantization ? encoding.quantization.Scale() * kLargestErrorInSteps : 0);
}

const Value* IntegerProduct::Add(Graph& graph, const Encoding& encoding) const {
  const Operator& op = layers_.front()->Op();
  if (!rounded_ || !CanStore(encoding)) {
    const Value* product = graph.Add(op, {data_, weights_}, encoding);
    return bias_ == nullptr ? product
                            : graph.Add(ops::Binary{ops::BinaryFunction::Add}, {product, bias_});
  }
  const std::vector<int64_t>& units = rounded_->units;
  const Value* bias = graph.AddIntegers(units);
  if (std::ranges::all_of(units, [](int64_t unit) { return std::in_range<int32_t>(unit); })) {
    bias = graph.Add(ops::Cast{DataType::Int32}, {bias});
  }
  return graph.Add(op, {data_, weights_, bias}, encoding);
}

void ComputeProductInIntegers(Graph& graph, const Layer& layer) {
  if (const auto product = IsFloatProduct(layer) && IsCommonProduct(layer)
                               ? IntegerProduct::Find(layer)
                               : std::nullopt) {
    graph.BeginRewrite({&layer});
    graph.ReplaceUses(layer.Output(), product->Add(graph, {DataType::Float32}));
  }
}

void KeepWeightsQuantized(Graph& graph, const Layer& layer) {
  if (!IsFloatProduct(layer)) {
    return;
  }
  const Layer* blocks = match::Producer<ops::DequantizeLinear>(layer.Input(1));
  if (blocks != nullptr && layer.Op().Is<ops::MatMul>()) {
    return KeepBlocksQuantized(graph, layer, *blocks);
  }
  const Value* weights = QuantizedWeights(layer);
  if (weights != nullptr && weights->GetConstant() != nullptr &&
      CanKeepWeights(layer, weights->Info())) {
    graph.BeginRewrite({&layer});
    graph.ReplaceUses(layer.Output(),
                      graph.Add(layer.Op(), {layer.Input(0), weights, layer.Input(2)}));
  }
}

}  // namespace tenon
