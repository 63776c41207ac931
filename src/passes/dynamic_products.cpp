// The rewrites around `DynamicQuantize` and the products of its bytes.
#include "ops/dynamic_products.h"

#include <algorithm>

#include "ops/dynamic_quantization.h"
#include "passes/match.h"
#include "passes/permutation.h"
#include "passes/rewrites.h"
#include "tenon/ops.h"

namespace tenon {
namespace {

/// Whether the layer takes one zero point, which a run computes, off plain bytes.
bool IsCentering(const Layer* layer) {
  if (layer == nullptr || layer->Input(1) != nullptr || layer->Input(2) == nullptr) {
    return false;
  }
  const TensorInfo& data = layer->Input(0)->Info();
  const TensorInfo& zero_point = layer->Input(2)->Info();
  return (data.type == DataType::Int8 || data.type == DataType::UInt8) && !data.quantization &&
         data.shape.Rank() >= 2 && layer->Output()->Info().type == DataType::Int16 &&
         zero_point.type == data.type && zero_point.shape.IsKnown() &&
         zero_point.shape.ElementCount() == 1 && zero_point.shape.Rank() <= data.shape.Rank();
}

/// The dynamic operator for a product of centered bytes that gives plain int32 sums.
std::optional<Operator> DynamicFormOf(const Layer* layer) {
  const auto* matmul = layer != nullptr ? layer->Op().If<ops::MatMul>() : nullptr;
  const auto* convolution = layer != nullptr ? layer->Op().If<ops::Convolution>() : nullptr;
  if ((matmul == nullptr && convolution == nullptr) || layer->Input(2) != nullptr ||
      layer->Input(1)->GetConstant() == nullptr ||
      !IsCentering(match::Producer<ops::DequantizeLinear>(layer->Input(0))) ||
      layer->Output()->Info().GetEncoding() != Encoding{DataType::Int32}) {
    return std::nullopt;
  }
  const TensorInfo& weights = layer->Input(1)->Info();
  const int rank = weights.shape.Rank();
  const bool has_kernel =
      matmul != nullptr ? rank == 2 && !matmul->transpose_a
                        : rank <= 4 && (convolution->groups == 1 || weights.shape[rank - 1] > 1);
  if (!has_kernel ||
      !ops::SuitDynamicProduct(weights, weights.shape[match::WeightChannelAxis(*layer)]) ||
      !std::ranges::all_of(weights.quantization.Scales(), [](float scale) { return scale == 1; })) {
    return std::nullopt;
  }
  return matmul != nullptr ? Operator(ops::DynamicMatMul{*matmul})
                           : Operator(ops::DynamicConvolution{*convolution});
}

/// The layers from a product to the `Cast` of its sums.
struct CastSums {
  std::vector<const Layer*> layers{};
  const Layer* product = nullptr;
  /// Between the product and the rest, as in a channels-first model.
  std::optional<Permutation> permutation{};
  const Value* bias = nullptr;
};

/// `sums` are a product's result, transposed or not, and have no other use.
std::optional<CastSums> FindSums(const Value* sums) {
  CastSums found{.permutation = PermutationOf(sums->Producer())};
  if (found.permutation && sums->SoleConsumer() != nullptr) {
    found.layers.push_back(sums->Producer());
    sums = sums->Producer()->Input(0);
  }
  found.product = sums->Producer();
  if (sums->SoleConsumer() == nullptr || !DynamicFormOf(found.product)) {
    return std::nullopt;
  }
  found.layers.insert(found.layers.begin(), {found.product, found.product->Input(0)->Producer()});
  return found;
}

std::optional<CastSums> FindCastSums(const Value* floats) {
  const Layer* cast = match::Producer<ops::Cast>(floats);
  if (cast == nullptr || floats->SoleConsumer() == nullptr) {
    return std::nullopt;
  }
  const Value* sums = cast->Input(0);
  std::optional<CastSums> found = FindSums(sums);
  const Layer* add = sums->SoleConsumer() != nullptr ? match::Step(sums, Add) : nullptr;
  for (int slot = 0; slot < 2 && add != nullptr && !found; ++slot) {
    found = FindSums(add->Input(slot));
    if (found) {
      found->bias = add->Input(1 - slot);
      found->layers.push_back(add);
    }
  }
  if (found) {
    found->layers.push_back(cast);
  }
  return found;
}

/// Whether `operand` is of `type`, and broadcasts over the sums with a number for each channel.
/// With `may_be_single`, it may also have one for all.
bool FollowsChannels(const Value* operand, DataType type, const CastSums& sums,
                     bool may_be_single) {
  const Shape& result = sums.product->Output()->Info().shape;
  const Shape& shape = operand->Info().shape;
  if (operand->Info().GetEncoding() != Encoding{type} || !shape.IsKnown() ||
      shape.Rank() > result.Rank()) {
    return false;
  }
  const int last = result.Rank() - 1;
  const int axis =
      (sums.permutation ? Inverse(*sums.permutation)[last] : last) - (result.Rank() - shape.Rank());
  const int64_t count = shape.ElementCount();
  return count == 1 ? may_be_single || result[last] == 1
                    : count == result[last] && axis >= 0 && shape[axis] == count;
}

const Value* AsVector(Graph& graph, const Value* value) {
  if (value == nullptr || value->Info().shape.Rank() == 1) {
    return value;
  }
  return graph.Add(ops::Reshape{},
                   {value, graph.AddIntegers({value->Info().shape.ElementCount()})});
}

/// Makes the readers of one `DynamicQuantize`'s scales and zero points read another's.
void ReplaceScaling(Graph& graph, const Layer& layer, const Layer& other) {
  for (const int slot : {1, 2}) {
    graph.ReplaceUses(layer.Output(slot), other.Output(slot));
  }
}

struct FloatProduct {
  Operator op;
  const Value* data;
};

/// A product whose data is quantized by one of LiteRT's rules, as it would be without that.
std::optional<FloatProduct> FloatFormOf(const Layer& layer) {
  const Operator& op = layer.Op();
  const Value* bytes = ops::IsDynamicProduct(op) ? layer.Input(0) : nullptr;
  if (op.Is<ops::Convolution>() || op.Is<ops::TransposedConvolution>()) {
    const Layer* rounded = match::Producer<ops::DequantizeLinear>(layer.Input(0));
    bytes = rounded != nullptr ? rounded->Input(0) : nullptr;
  }
  const Layer* quantize = bytes != nullptr ? match::Producer<ops::DynamicQuantize>(bytes) : nullptr;
  if (quantize == nullptr ||
      quantize->Op().As<ops::DynamicQuantize>().rule == ops::DynamicQuantize::Rule::Dividing) {
    return std::nullopt;
  }
  const auto* matmul = op.If<ops::DynamicMatMul>();
  const auto* convolution = op.If<ops::DynamicConvolution>();
  return FloatProduct{matmul != nullptr        ? Operator(matmul->product)
                      : convolution != nullptr ? Operator(convolution->product)
                                               : op,
                      quantize->Input(0)};
}

}  // namespace

void RecognizeDynamicProduct(Graph& graph, const Layer& layer) {
  if (layer.Output()->Info().type != DataType::Float32 ||
      match::Step(layer.Output(), Multiply) == nullptr) {
    return;
  }
  for (int slot = 0; slot < 2; ++slot) {
    std::optional<CastSums> sums = FindCastSums(layer.Input(slot));
    const Value* scales = layer.Input(1 - slot);
    if (!sums || !FollowsChannels(scales, DataType::Float32, *sums, true) ||
        (sums->bias != nullptr && !FollowsChannels(sums->bias, DataType::Int32, *sums, false))) {
      continue;
    }
    const Layer& product = *sums->product;
    const Layer& centering = *product.Input(0)->Producer();
    sums->layers.push_back(&layer);
    graph.BeginRewrite(sums->layers);
    const Value* y = graph.Add(
        *DynamicFormOf(&product),
        {centering.Input(0), product.Input(1), AsVector(graph, sums->bias),
         scales->Info().shape == Shape() ? scales : AsVector(graph, scales), centering.Input(2)});
    return graph.ReplaceUses(layer.Output(),
                             sums->permutation ? Permute(graph, y, *sums->permutation) : y);
  }
}

void FoldDynamicBias(Graph& graph, const Layer& layer) {
  if (!ops::IsDynamicProduct(layer.Op()) || layer.Input(2) != nullptr) {
    return;
  }
  std::vector<const Layer*> layers{&layer};
  const Value* y = layer.Output();
  if (const Value* bias = match::TakeChannelConstant(y, Add, layers)) {
    graph.BeginRewrite(layers);
    std::vector<const Value*> inputs(layer.Inputs().begin(), layer.Inputs().end());
    inputs[2] = AsVector(graph, bias);
    graph.ReplaceUses(y, graph.Add(layer.Op(), inputs));
  }
}

void ShareDynamicQuantize(Graph& graph, const Layer& layer) {
  const auto* op = layer.Op().If<ops::DynamicQuantize>();
  if (op == nullptr) {
    return;
  }
  const auto readers = layer.Input(0)->Consumers();
  for (const Layer* other : std::vector(readers.begin(), readers.end())) {
    const auto* other_op = other->Op().If<ops::DynamicQuantize>();
    if (other != &layer && other_op != nullptr && *other_op == *op) {
      graph.MergeSources(layer, *other);
      ReplaceScaling(graph, *other, layer);
      graph.ReplaceUses(other->Output(), layer.Output());
    }
  }
}

void RaiseTransposeAboveQuantize(Graph& graph, const Layer& layer) {
  const auto* op = layer.Op().If<ops::DynamicQuantize>();
  if (op == nullptr || op->group != ops::DynamicQuantize::Group::Tensor) {
    return;
  }
  const std::vector readers(layer.Output()->Consumers().begin(), layer.Output()->Consumers().end());
  const auto permutation = readers.empty() ? std::nullopt : PermutationOf(readers[0]);
  const auto is_alike = [&](const Layer* reader) { return PermutationOf(reader) == permutation; };
  if (!permutation || !std::ranges::all_of(readers, is_alike)) {
    return;
  }
  graph.BeginRewrite({readers[0]});
  const Value* data = Permute(graph, layer.Input(0), *permutation);
  graph.BeginRewrite({&layer});
  const Layer& raised = graph.AddLayer(*op, {data});
  ReplaceScaling(graph, layer, raised);
  for (const Layer* reader : readers) {
    graph.ReplaceUses(reader->Output(), raised.Output());
  }
}

void ComputeDynamicRangeInFloats(Graph& graph, const LayerFilter& stays_on_host) {
  if (!stays_on_host || !graph.MayHave<ops::DynamicQuantize>()) {
    return;
  }
  for (const Layer* layer : graph.Layers()) {
    if (const std::optional<FloatProduct> product = FloatFormOf(*layer)) {
      graph.BeginRewrite({layer});
      const Layer& floats =
          graph.AddLayer(product->op, {product->data, layer->Input(1), layer->Input(2)});
      if (!stays_on_host(floats)) {
        graph.ReplaceUses(layer->Output(), floats.Output());
      }
    }
  }
  graph.Tidy();
}

}  // namespace tenon
