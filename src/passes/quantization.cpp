// Models in "QDQ" form compute in floats, with each tensor quantized and dequantized on its way
// from one layer to the next. This makes the layers work on the quantized tensors themselves:
//
// 1. Each `Dequantize` sinks below the layers that only move data, among them the transposes around
//    a convolution and its weights, until it meets a layer that computes.
// 2. Each `Quantize` rises above the layers with which it commutes, and becomes the output encoding
//    of the layer that it meets.
// 3. Products whose result is wanted as floats still sum in integers, or keep their weights narrow.
#include <algorithm>
#include <numeric>

#include "base/narrow_types.h"
#include "graph/constant_propagation.h"
#include "graph/dispatch.h"
#include "passes/match.h"
#include "passes/quantized_products.h"
#include "passes/rewrites.h"
#include "tenon/backend/quantized.h"
#include "tenon/error.h"
#include "tenon/ops.h"

namespace tenon {
namespace {

using Values = std::vector<const Value*>;

/// Bounds the recursion through a chain of layers.
constexpr int kLongestRise = 32;

bool IsConstant(const Value* value) {
  return value->GetConstant() != nullptr;
}

/// Whether the outputs hold the elements of input 0, each once, in any encoding.
bool Rearranges(const Layer& layer) {
  const Operator& op = layer.Op();
  return op.Is<ops::Transpose>() || (op.GetDefinition().is_reshape && !op.Is<ops::Reinterpret>());
}

bool MovesStoredValues(const Layer& layer) {
  if (const auto* pad = layer.Op().If<ops::Pad>()) {
    return pad->mode != ops::PadMode::Constant || match::PadsWithZero(layer);
  }
  return Rearranges(layer) || IsOneOf<ops::Slice, ops::Split, ops::Gather>(layer.Op());
}

/// Not every layer can carry a scale for each index along an axis.
bool Accepts(const Operator& op, const Values& inputs) {
  try {
    InferLayer(op, inputs, std::nullopt);
    return true;
  } catch (const Error&) {
    return false;
  }
}

void SinkDequantize(Graph& graph, const Layer& layer) {
  const Value* source = QuantizedSource(layer.Input(0));
  if (source == nullptr) {
    return;
  }
  if (layer.Op().Is<ops::Shape>() || layer.Op().Is<ops::Rank>()) {
    return graph.ReplaceInput(layer, 0, source);
  }
  Values inputs(layer.Inputs().begin(), layer.Inputs().end());
  inputs[0] = source;
  if (layer.Op().Is<ops::Pad>() && inputs.size() > 2) {
    inputs[2] = nullptr;
  }
  if (!MovesStoredValues(layer) || !Accepts(layer.Op(), inputs)) {
    return;
  }
  graph.BeginRewrite({&layer});
  const Layer& moved = graph.AddLayer(layer.Op(), inputs);
  graph.BeginRewrite({layer.Input(0)->Producer(), &layer});
  for (int slot = 0; slot < std::ssize(layer.Outputs()); ++slot) {
    if (!layer.Output(slot)->Consumers().empty()) {
      graph.ReplaceUses(layer.Output(slot), graph.Add(ops::Dequantize{}, {moved.Output(slot)}));
    }
  }
}

/// Of layers that quantize one value in one way, only the first stays.
void ShareQuantize(Graph& graph, const Layer& layer) {
  if (!layer.Op().Is<ops::Quantize>()) {
    return;
  }
  const auto consumers = layer.Input(0)->Consumers();
  for (const Layer* other : std::vector(consumers.begin(), consumers.end())) {
    if (other != &layer && other->Op().Is<ops::Quantize>() &&
        other->Output()->Info() == layer.Output()->Info()) {
      graph.MergeSources(layer, *other);
      graph.ReplaceUses(other->Output(), layer.Output());
    }
  }
}

/// Computes float values in one quantized encoding, without computing the floats.
class Rise {
 public:
  Rise(Graph& graph, const Layer& quantize)
      : graph_(graph), quantize_(quantize), encoding_(quantize.Output()->Info().GetEncoding()) {}

  bool CanCompute(const Value* value, int depth = 0) const {
    if (IsConstant(value) || WholeSource(value) != nullptr) {
      return true;
    }
    const Layer* layer = value->Producer();
    if (layer == nullptr || value->SoleConsumer() == nullptr || depth > kLongestRise ||
        layer->Inputs().empty() || layer->OutputEncoding()) {
      return false;
    }
    const std::vector<int> slots = CommutingSlots(*layer);
    return Computes(*layer) || (!slots.empty() && std::ranges::all_of(slots, [&](int slot) {
             return layer->Input(slot)->Info().type == DataType::Float32 &&
                    CanCompute(layer->Input(slot), depth + 1);
           }));
  }

  const Value* Compute(const Value* value) {
    if (const Value* source = WholeSource(value); source != nullptr || IsConstant(value)) {
      graph_.BeginRewrite({&quantize_});
      return Stored(source != nullptr ? source : value, encoding_);
    }
    const Layer& layer = *value->Producer();
    if (Computes(layer)) {
      return ComputeQuantized(layer);
    }
    Values inputs(layer.Inputs().begin(), layer.Inputs().end());
    for (const int slot : CommutingSlots(layer)) {
      inputs[slot] = Compute(inputs[slot]);
    }
    if (const auto* clamp = layer.Op().If<ops::Clamp>(); clamp != nullptr && Saturates(*clamp)) {
      return inputs[0];
    }
    graph_.BeginRewrite({&layer});
    return graph_.Add(layer.Op(), inputs);
  }

 private:
  static const Value* WholeSource(const Value* value) {
    const Value* source = QuantizedSource(value);
    return source != nullptr && !source->Info().quantization.IsPerAxis() ? source : nullptr;
  }

  /// The inputs that may be quantized in place of the result, since rounding keeps their order.
  static std::vector<int> CommutingSlots(const Layer& layer) {
    const Operator& op = layer.Op();
    const auto* pooling = op.If<ops::Pooling>();
    if (Rearranges(layer) || IsOneOf<ops::Clamp, ops::Expand, ops::Tile>(op) ||
        (pooling != nullptr && pooling->function == ops::PoolingFunction::Max)) {
      return {0};
    }
    if (op.Is<ops::Pad>()) {
      return layer.Input(2) != nullptr ? std::vector{0, 2} : std::vector{0};
    }
    if (op.Is<ops::Select>()) {
      return {1, 2};
    }
    std::vector<int> slots(op.Is<ops::Concat>() ? layer.Inputs().size() : 0);
    std::iota(slots.begin(), slots.end(), 0);
    return slots;
  }

  /// Whether the layer is best computed from its quantized inputs straight into the encoding.
  bool Computes(const Layer& layer) const {
    if (const auto product = IntegerProduct::Find(layer)) {
      return product->CanStore(encoding_);
    }
    const Operator& op = layer.Op();
    const auto has_width = [&](const Value* input) {
      const Value* source = WholeSource(input);
      return source != nullptr && SizeOf(source->Info().type) == SizeOf(encoding_.type);
    };
    if (!has_width(layer.Input(0))) {
      return false;
    }
    if (const auto* binary = op.If<ops::Binary>()) {
      return (binary->function == Add || binary->function == Subtract ||
              binary->function == Multiply) &&
             has_width(layer.Input(1));
    }
    if (const auto* pooling = op.If<ops::Pooling>()) {
      return pooling->function == ops::PoolingFunction::Average;
    }
    if (const auto* reduce = op.If<ops::Reduce>()) {
      return reduce->function == ops::ReduceFunction::Mean;
    }
    // These work by tables, which with 16 bits would be slower than floats.
    const auto* softmax = op.If<ops::Softmax>();
    const auto* resize = op.If<ops::Resize>();
    return SizeOf(encoding_.type) == 1 &&
           (op.Is<ops::Unary>() || op.Is<ops::Clamp>() ||
            (softmax != nullptr && !softmax->logarithm && softmax->beta > 0) ||
            (resize != nullptr && resize->mapping != ops::CoordinateMapping::CropAndResize));
  }

  const Value* ComputeQuantized(const Layer& layer) {
    if (const auto product = IntegerProduct::Find(layer)) {
      graph_.BeginRewrite(product->Layers());
      return product->Add(graph_, encoding_);
    }
    graph_.BeginRewrite({&layer});
    Values inputs(layer.Inputs().begin(), layer.Inputs().end());
    inputs[0] = WholeSource(inputs[0]);
    if (layer.Op().Is<ops::Binary>()) {
      inputs[1] = WithType(WholeSource(inputs[1]), inputs[0]->Info().type);
    }
    return graph_.Add(layer.Op(), inputs, encoding_);
  }

  const Value* Stored(const Value* value, const Encoding& encoding) {
    return value->Info().GetEncoding() == encoding ? value
                                                   : graph_.Add(ops::Quantize{encoding}, {value});
  }

  /// The same real numbers in a type of the same width.
  const Value* WithType(const Value* value, DataType type) {
    const Quantization& quantization = value->Info().quantization;
    const auto shift =
        static_cast<int32_t>(RangeOf(type).lowest - RangeOf(value->Info().type).lowest);
    return Stored(value, {type, {quantization.Scale(), quantization.ZeroPoint() + shift}});
  }

  /// Whether the encoding's own range does all that the clamp does, as is usual after a ReLU.
  bool Saturates(const ops::Clamp& clamp) const {
    const Quantization& quantization = encoding_.quantization;
    const auto store = [&](float bound) {
      return quantized::RoundSteps(quantized::QuantizeSteps(bound, quantization.Scale()),
                                   quantization.ZeroPoint());
    };
    const IntegerRange range = RangeOf(encoding_.type);
    return store(clamp.lowest) <= static_cast<double>(range.lowest) &&
           store(clamp.highest) >= static_cast<double>(range.highest);
  }

  Graph& graph_;
  const Layer& quantize_;
  Encoding encoding_;
};

void RaiseQuantize(Graph& graph, const Layer& layer) {
  if (!layer.Op().Is<ops::Quantize>() || layer.Input(0)->Info().type != DataType::Float32) {
    return;
  }
  const TensorInfo& output = layer.Output()->Info();
  if (IsConstant(layer.Input(0)) || output.quantization.IsPerAxis() || SizeOf(output.type) > 2 ||
      IsNarrow(output.type)) {
    return;
  }
  if (Rise rise(graph, layer); rise.CanCompute(layer.Input(0))) {
    graph.ReplaceUses(layer.Output(), rise.Compute(layer.Input(0)));
  }
}

/// A reader removes each tensor's quantization, and attaches it again for the next layer.
void BypassReinterprets(Graph& graph, const Layer& layer) {
  if (!layer.Op().Is<ops::Reinterpret>()) {
    return;
  }
  const Layer* before = match::Producer<ops::Reinterpret>(layer.Input(0));
  if (before != nullptr && before->Input(0)->Info() == layer.Output()->Info()) {
    graph.ReplaceUses(layer.Output(), before->Input(0));
  }
}

}  // namespace

void FuseQuantization(Graph& graph) {
  if (!graph.MayHave<ops::Quantize, ops::Dequantize, ops::QuantizeLinear, ops::DequantizeLinear,
                     ops::Reinterpret>()) {
    return;
  }
  for (const auto rewrite : {ShareQuantize, BypassReinterprets, SinkDequantize, RaiseQuantize,
                             ComputeProductInIntegers, KeepWeightsQuantized}) {
    Sweep(graph, {{rewrite}});
    graph.Tidy();
  }
}

}  // namespace tenon
