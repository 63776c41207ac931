// Float32 between the layers of a model in 16-bit floats. Each layer that computes is added again
// on float32, with a cast back after it. The next one reads from before that cast, so the only
// casts that stay are those at ports, and around layers that keep their 16 bits.
#include "passes/widening.h"

#include <algorithm>
#include <cmath>
#include <unordered_map>
#include <unordered_set>

#include "base/float16.h"
#include "graph/constant_views.h"
#include "graph/dispatch.h"
#include "graph/evaluation.h"
#include "passes/match.h"
#include "tenon/ops.h"

namespace tenon {
namespace {

/// Operators that mean the same in any float type. One that neither computes nor moves keeps its
/// types, as `Bitcast`, `QuantizeLinear`, branches, loops and an application's own operators do.
bool Computes(const Layer& layer) {
  return IsOneOf<ops::Convolution, ops::TransposedConvolution, ops::MatMul, ops::Rnn, ops::Gru,
                 ops::Lstm, ops::Unary, ops::Clamp, ops::Binary, ops::Compare, ops::Select,
                 ops::Pooling, ops::MaxPoolingIndices, ops::Reduce, ops::ArgReduce, ops::Softmax,
                 ops::Resize, ops::CumulativeSum, ops::CumulativeReduce, ops::TopK, ops::NonZero,
                 ops::Quantize, ops::Dequantize, ops::DequantizeLinear, ops::Determinant,
                 ops::FourierTransform, ops::GridSample, ops::RegionPooling, ops::LinearAttention>(
      layer.Op());
}

bool OnlyMovesData(const Layer& layer) {
  return IsOneOf<ops::Transpose, ops::Reshape, ops::Flatten, ops::Squeeze, ops::Unsqueeze>(
      layer.Op());
}

bool Moves(const Layer& layer) {
  return OnlyMovesData(layer) ||
         IsOneOf<ops::Concat, ops::Split, ops::Slice, ops::Pad, ops::Expand, ops::Tile, ops::Gather,
                 ops::GatherElements, ops::GatherNd, ops::ScatterElements, ops::ScatterNd,
                 ops::Shape, ops::Rank>(layer.Op());
}

bool HoldsHalves(const Value* value) {
  return value != nullptr && IsHalf(value->Info().type);
}

bool HasHalves(const Layer& layer) {
  return std::ranges::any_of(layer.Inputs(), HoldsHalves) ||
         std::ranges::any_of(layer.Outputs(), HoldsHalves);
}

/// The float32 value that `value` is a rounding of, or null.
const Value* Unrounded(const Value* value) {
  const Layer* cast = HoldsHalves(value) ? match::Producer<ops::Cast>(value) : nullptr;
  return cast != nullptr && cast->Input(0)->Info().type == DataType::Float32 ? cast->Input(0)
                                                                             : nullptr;
}

/// A cache that is extended or updated, and leaves the graph again, would only grow by widening.
bool UpdatesStoredTensor(const Layer& layer) {
  const Value* data = layer.Input(0);
  const auto is_output = [](const Layer* reader) { return reader->Op().Is<ops::Output>(); };
  return data->GetConstant() == nullptr && Unrounded(data) == nullptr &&
         std::ranges::any_of(layer.Output()->Consumers(), is_output);
}

/// Whether a reader made both layers from one of the model's.
bool ShareSource(const Layer* a, const Layer* b) {
  return a != nullptr && !a->Sources().empty() && !b->Sources().empty() &&
         a->Sources().front().guid == b->Sources().front().guid;
}

/// Whether the model itself has the cast that gives `value`, and not just a reader or this pass.
bool IsCastByModel(const Value* value) {
  const Layer* cast = match::Producer<ops::Cast>(value);
  return cast != nullptr && !ShareSource(cast->Input(0)->Producer(), cast);
}

/// Whether the model casts to 16 bits and straight on, which can only be meant to round.
bool EndsRoundTrip(const Layer& cast) {
  return IsCastByModel(cast.Input(0)) &&
         std::ranges::none_of(cast.Output()->Consumers(),
                              [&](const Layer* reader) { return ShareSource(reader, &cast); });
}

bool HoldsInfinity(const Value* value) {
  const Constant* constant = value->GetConstant();
  if (constant == nullptr || (!HoldsHalves(value) && value->Info().type != DataType::Float32)) {
    return false;
  }
  const Tensor numbers = (HoldsHalves(value) ? Widened(*constant) : *constant).Load();
  return std::ranges::any_of(numbers.As<float>(), [](float number) { return std::isinf(number); });
}

/// Whether the model compares with an infinity, and not just a reader inside one of its formulas.
bool ComparesWithInfinity(const Layer* layer) {
  return layer->Op().Is<ops::Compare>() && std::ranges::any_of(layer->Inputs(), &Value::Producer) &&
         std::ranges::any_of(layer->Inputs(), HoldsInfinity) &&
         std::ranges::none_of(layer->Output()->Consumers(), [&](const Layer* reader) {
           return !reader->Op().Is<ops::Output>() && ShareSource(reader, layer);
         });
}

/// Such a comparison asks whether a number fits in 16 bits, so it must get the rounded one. So must
/// a cast that leads to it, as in opsets whose `IsInf` takes only float32.
bool TestsForOverflow(const Layer& layer) {
  const auto leads_to_test = [](const Layer* reader) {
    const auto* unary = reader->Op().If<ops::Unary>();
    return unary != nullptr && unary->function == ops::UnaryFunction::Abs
               ? std::ranges::any_of(reader->Output()->Consumers(), ComparesWithInfinity)
               : ComparesWithInfinity(reader);
  };
  return layer.Op().Is<ops::Cast>()
             ? std::ranges::any_of(layer.Output()->Consumers(), leads_to_test)
             : ComparesWithInfinity(&layer);
}

bool LooksUpTable(const Layer& layer) {
  return IsOneOf<ops::Gather, ops::GatherElements, ops::GatherNd>(layer.Op()) &&
         layer.Input(0)->GetConstant() != nullptr && layer.Output()->GetConstant() == nullptr;
}

using LayerSet = std::unordered_set<const Layer*>;

bool Feeds(const Layer& layer, const LayerSet& readers) {
  return std::ranges::any_of(layer.Outputs(), [&](const Value* output) {
    return std::ranges::any_of(output->Consumers(),
                               [&](const Layer* reader) { return readers.contains(reader); });
  });
}

Operator WithFloat32Result(const Operator& op) {
  if (const auto* dequantize = op.If<ops::Dequantize>();
      dequantize != nullptr && IsHalf(dequantize->type)) {
    return ops::Dequantize{DataType::Float32};
  }
  if (const auto* linear = op.If<ops::DequantizeLinear>();
      linear != nullptr && IsHalf(linear->type)) {
    return ops::DequantizeLinear{DataType::Float32, linear->axis, linear->block_size};
  }
  return op;
}

class Widener {
 public:
  Widener(Graph& graph, const LayerFilter& is_chosen) : graph_(graph), layers_(graph.Layers()) {
    std::erase_if(layers_, [&](const Layer* layer) {
      const bool is_known = Computes(*layer) || Moves(*layer) || layer->Op().Is<ops::Cast>();
      return !HasHalves(*layer) || !is_known || TestsForOverflow(*layer) || !is_chosen(*layer);
    });
    std::for_each(layers_.rbegin(), layers_.rend(), [&](const Layer* layer) {
      if (WantsFloat32(*layer)) {
        wants_float32_.insert(layer);
      }
      if (Computes(*layer) || !layer->Op().GetDefinition().reads_data ||
          (Moves(*layer) && Feeds(*layer, needs_no_rounding_))) {
        needs_no_rounding_.insert(layer);
      }
    });
  }

  void Run() {
    for (const Layer* layer : layers_) {
      if (graph_.IsRemoved(*layer)) {
        continue;
      }
      graph_.BeginRewrite({layer});
      if (layer->Op().Is<ops::Cast>()) {
        ShortenCast(*layer);
      } else if (wants_float32_.contains(layer) || CarriesFloat32(*layer)) {
        Widen(*layer);
      }
    }
    graph_.Tidy();
  }

 private:
  /// Transposes and weights join the layers that they lead to, where rewrites look for them. A
  /// table that is only looked up stays narrow, and the rows that are picked are widened.
  bool WantsFloat32(const Layer& layer) const {
    const bool gives_weights =
        layer.Output()->GetConstant() != nullptr &&
        IsOneOf<ops::Cast, ops::Dequantize, ops::DequantizeLinear>(layer.Op());
    return gives_weights || OnlyMovesData(layer) ? Feeds(layer, wants_float32_) : Computes(layer);
  }

  /// Data that the model casts to 16 bits and only moves is rounded as the model says.
  bool CarriesFloat32(const Layer& layer) const {
    const auto is_wide = [&](const Value* input) {
      return Unrounded(input) != nullptr &&
             (!IsCastByModel(input) || needs_no_rounding_.contains(&layer));
    };
    return std::ranges::any_of(layer.Inputs(), is_wide) && !UpdatesStoredTensor(layer) &&
           !LooksUpTable(layer);
  }

  /// A cast from 16 bits reads the numbers before their rounding, and equal ones are shared.
  void ShortenCast(const Layer& cast) {
    const Value* data = cast.Input(0);
    const bool widens = cast.Output()->Info().type == DataType::Float32;
    if (const Value* source = Unrounded(data); source != nullptr && !EndsRoundTrip(cast)) {
      graph_.ReplaceUses(cast.Output(), widens ? source : graph_.Add(cast.Op(), {source}));
    } else if (widens && match::Producer<ops::Cast>(data) == nullptr) {
      graph_.ReplaceUses(cast.Output(), float32_of_.emplace(data, cast.Output()).first->second);
    }
  }

  void Widen(const Layer& layer) {
    std::vector<const Value*> inputs(layer.Inputs().begin(), layer.Inputs().end());
    for (int slot = 0; slot < std::ssize(inputs); ++slot) {
      if (HoldsHalves(inputs[slot]) && !IsShapeOperand(layer.Op(), slot)) {
        inputs[slot] = Float32Of(inputs[slot]);
      }
    }
    std::optional<Encoding> encoding = layer.OutputEncoding();
    if (encoding && IsHalf(encoding->type)) {
      encoding = Encoding{DataType::Float32};
    }
    const Layer& wide = graph_.AddLayer(WithFloat32Result(layer.Op()), inputs, encoding);
    std::vector<const Value*> results;
    for (const Value* output : layer.Outputs()) {
      const Value* result = wide.Output(static_cast<int>(results.size()));
      const DataType type = output->Info().type;
      graph_.NameValue(result, output->Name());
      results.push_back(result->Info().type == type ? result
                                                    : graph_.Add(ops::Cast{type}, {result}));
    }
    for (int slot = 0; slot < std::ssize(results); ++slot) {
      graph_.ReplaceUses(layer.Output(slot), results[slot]);
    }
  }

  const Value* Float32Of(const Value* value) {
    if (const Value* source = Unrounded(value)) {
      return source;
    }
    const Value*& wide = float32_of_[value];
    if (wide != nullptr) {
      return wide;
    }
    if (const Constant* constant = value->GetConstant()) {
      return wide = graph_.AddConstant(Widened(*constant));
    }
    const Layer* cast = match::Producer<ops::Cast>(value);
    return wide = graph_.Add(ops::Cast{}, {cast != nullptr ? cast->Input(0) : value});
  }

  Graph& graph_;
  /// Those that may change, in the order of execution.
  std::vector<const Layer*> layers_;
  LayerSet wants_float32_;
  /// Layers that compute or read only shapes, and those that move data to them.
  LayerSet needs_no_rounding_;
  std::unordered_map<const Value*, const Value*> float32_of_;
};

}  // namespace

void WidenHalves(Graph& graph, const LayerFilter& is_chosen) {
  if (is_chosen &&
      std::ranges::any_of(graph.Layers(), [](const Layer* layer) { return HasHalves(*layer); })) {
    Widener(graph, is_chosen).Run();
  }
}

}  // namespace tenon
