#include <algorithm>
#include <cmath>

#include "passes/match.h"
#include "passes/permutation.h"
#include "passes/rewrites.h"
#include "tenon/backend/fused_ops.h"
#include "tenon/ops.h"

namespace tenon {
namespace {

/// Beyond this many, no more scales are taken in, so that the search stays short.
constexpr size_t kMostLayers = 32;

/// The product of two float32 tensors of one rank, without a bias.
const Layer* PlainProduct(const Value* value) {
  const Layer* layer = match::Producer<ops::MatMul>(value);
  const int rank = value->Info().shape.Rank();
  const auto suits = [rank](const Value* any) {
    return any->Info().type == DataType::Float32 && any->Info().shape.Rank() == rank;
  };
  return layer != nullptr && rank >= 2 && layer->Input(2) == nullptr && suits(value) &&
                 suits(layer->Input(0)) && suits(layer->Input(1)) &&
                 !layer->Op().As<ops::MatMul>().transpose_a
             ? layer
             : nullptr;
}

/// The [B, H, T, D] tensor of which `value` has each head several times in a row, as exporters
/// spell out grouped heads: a new axis after the heads is expanded, and merged with them. Otherwise
/// null.
const Value* UnderRepeatedHeads(const SymbolTable& symbols, const Value* value) {
  const Layer* merge = match::Producer<ops::Reshape>(value);
  const Layer* expand = merge != nullptr ? match::Producer<ops::Expand>(merge->Input(0)) : nullptr;
  const Layer* split = expand != nullptr ? expand->Input(0)->Producer() : nullptr;
  if (split == nullptr || !split->Op().GetDefinition().is_reshape ||
      !match::KeepsEncoding(*split)) {
    return nullptr;
  }
  const Dimensions own = symbols.DimensionsOf(split->Input(0));
  const Dimensions repeated = symbols.DimensionsOf(expand->Output());
  if (own.size() != 4 || repeated.size() != 5 || repeated[2].AsNumber().value_or(0) < 1) {
    return nullptr;
  }
  const bool matches =
      symbols.DimensionsOf(split->Output()) == Dimensions{own[0], own[1], 1, own[2], own[3]} &&
      repeated == Dimensions{own[0], own[1], repeated[2], own[2], own[3]} &&
      symbols.DimensionsOf(value) == Dimensions{own[0], own[1] * repeated[2], own[2], own[3]};
  return matches ? split->Input(0) : nullptr;
}

/// Walks back from the second product, or from the layer that a reader made. Copies are cheap, for
/// trying one way and then another.
class AttentionFinder {
 public:
  explicit AttentionFinder(const Layer& last)
      : layers{&last}, rank_(last.Output()->Info().shape.Rank()) {}

  bool Find(const SymbolTable& symbols) {
    const Layer& product = *layers.front();
    const Layer* softmax = Inner(match::Producer<ops::Softmax>(SkipNanGuard(product.Input(0))));
    if (softmax == nullptr || !IsAlongKeys(*softmax) || !FindBiasedScores(softmax->Input(0))) {
      return false;
    }
    inputs[2] = SkipTransposes(product.Input(1), RightOrder(product), false, op.value_order);
    op.scale = static_cast<float>(scale_);
    op.result_order = IdentityPermutation(rank_);
    SkipRepeatedHeads(symbols);
    // Further from 1, moving the factors could take numbers out of float32's range.
    return std::fabs(scale_) > 0x1p-30 && std::fabs(scale_) < 0x1p30;
  }

  /// For a layer that is attention already.
  void TakeInTransposes() {
    const Layer& layer = *layers.front();
    op = layer.Op().As<ops::Attention>();
    inputs.assign(layer.Inputs().begin(), layer.Inputs().end());
    inputs[0] = SkipTransposes(inputs[0], op.query_order, false, op.query_order);
    inputs[1] = SkipTransposes(inputs[1], op.key_order, false, op.key_order);
    inputs[2] = SkipTransposes(inputs[2], op.value_order, false, op.value_order);
  }

  ops::Attention op{};
  std::vector<const Value*> inputs = std::vector<const Value*>(ops::Attention::kCondition + 1);
  std::vector<const Layer*> layers;

 private:
  /// Takes a layer on the way of the scores, which nothing else may need.
  const Layer* Inner(const Layer* layer) {
    const auto is_taken = [&](const Layer* reader) {
      return std::ranges::count(layers, reader) > 0;
    };
    if (layer == nullptr || !std::ranges::all_of(layer->Output()->Consumers(), is_taken)) {
      return nullptr;
    }
    return layers.emplace_back(layer);
  }

  bool IsAlongKeys(const Layer& layer) const {
    const auto& softmax = layer.Op().As<ops::Softmax>();
    return match::KeepsEncoding(layer) && softmax.beta == 1 && !softmax.logarithm &&
           (softmax.axis == -1 || softmax.axis == rank_ - 1);
  }

  const Value* SkipNanGuard(const Value* weights) {
    const Layer* select = match::Producer<ops::Select>(weights);
    const Layer* test =
        select != nullptr ? match::Producer<ops::Compare>(select->Input(0)) : nullptr;
    if (test == nullptr || test->Op().As<ops::Compare>().relation != ops::Relation::NotEqual ||
        test->Input(0) != select->Input(2) || test->Input(1) != select->Input(2) ||
        match::Scalar(select->Input(1), rank_) != 0.0F || Inner(select) == nullptr ||
        Inner(test) == nullptr) {
      return weights;
    }
    op.zeroes_nan = true;
    return select->Input(2);
  }

  bool FindBiasedScores(const Value* scores) {
    const Layer* sum = Inner(match::Step(scores, Add));
    for (int slot = 0; sum != nullptr && slot < 2; ++slot) {
      AttentionFinder attempt = *this;
      const Value* bias = sum->Input(1 - slot);
      if (bias != sum->Input(slot) && bias->Info().type == DataType::Float32 &&
          attempt.FindMaskedScores(sum->Input(slot))) {
        *this = std::move(attempt);
        inputs[ops::Attention::kBias] = bias;
        return true;
      }
    }
    return sum == nullptr && FindMaskedScores(scores);
  }

  bool FindMaskedScores(const Value* scores) {
    if (const Layer* select = Inner(match::Producer<ops::Select>(scores))) {
      op.fills_where = select->Input(1)->GetConstant() != nullptr;
      const std::optional<float> fill = match::Scalar(select->Input(op.fills_where ? 1 : 2), rank_);
      if (!fill) {
        return false;
      }
      op.fill = *fill;
      inputs[ops::Attention::kCondition] = select->Input(0);
      scores = select->Input(op.fills_where ? 2 : 1);
    }
    while (const Value* unscaled = UnderScale(scores)) {
      if (Inner(scores->Producer()) == nullptr) {
        return false;
      }
      scores = unscaled;
    }
    const Layer* product = Inner(PlainProduct(scores));
    if (product == nullptr || scores->Info().shape.Rank() != rank_) {
      return false;
    }
    inputs[0] = SkipTransposes(product->Input(0), IdentityPermutation(rank_), true, op.query_order);
    inputs[1] = SkipTransposes(product->Input(1), RightOrder(*product), true, op.key_order);
    return true;
  }

  void SkipRepeatedHeads(const SymbolTable& symbols) {
    const Value* keys = UnderRepeatedHeads(symbols, inputs[1]);
    const Value* values = UnderRepeatedHeads(symbols, inputs[2]);
    if (keys == nullptr || values == nullptr || op.key_order[1] != 1 || op.value_order[1] != 1) {
      return;
    }
    const auto heads = [](const Value* value) { return value->Info().shape[1]; };
    const int64_t query_heads = inputs[0]->Info().shape[op.query_order[1]];
    if (query_heads != Shape::kUnknown && heads(keys) == heads(values) &&
        heads(inputs[1]) == query_heads && heads(inputs[2]) == query_heads) {
      op.groups_heads = true;
      inputs[1] = keys;
      inputs[2] = values;
    }
  }

  /// If `value` is another times or over a number, takes that into the scale and returns the other.
  const Value* UnderScale(const Value* value) {
    if (layers.size() > kMostLayers) {
      return nullptr;
    }
    const Layer* product = match::Step(value, Multiply);
    const Layer* layer = product != nullptr ? product : match::Step(value, Divide);
    for (int slot = product != nullptr ? 0 : 1; layer != nullptr && slot < 2; ++slot) {
      const Value* other = layer->Input(1 - slot);
      const auto number = match::Scalar(layer->Input(slot), other->Info().shape.Rank());
      if (number && other->Info().type == DataType::Float32) {
        scale_ = product != nullptr ? scale_ * *number : scale_ / *number;
        return other;
      }
    }
    return nullptr;
  }

  Permutation RightOrder(const Layer& product) const {
    Permutation order = IdentityPermutation(rank_);
    if (product.Op().As<ops::MatMul>().transpose_b) {
      std::swap(order[rank_ - 1], order[rank_ - 2]);
    }
    return order;
  }

  /// Follows an operand that is transposed by `order` back to where it lies, so long as its last
  /// axis stays in the matrices: a row of the queries, or a row or a column of the others.
  const Value* SkipTransposes(const Value* value, Permutation order, bool takes_scales,
                              Permutation& found) {
    const bool is_queries = &found == &op.query_order;
    while (true) {
      const Layer* layer = value->Producer();
      if (const std::optional<Permutation> before = PermutationOf(layer)) {
        const Permutation both = Compose(*before, order);
        if (both[rank_ - 1] != rank_ - 1 && (is_queries || both[rank_ - 2] != rank_ - 1)) {
          break;
        }
        order = both;
        value = layer->Input(0);
      } else if (const Value* unscaled = takes_scales ? UnderScale(value) : nullptr) {
        value = unscaled;
      } else {
        break;
      }
      layers.push_back(layer);
    }
    found = std::move(order);
    return value;
  }

  int rank_;
  double scale_ = 1;
};

}  // namespace

void RecognizeAttention(Graph& graph, const Layer& layer) {
  const Value* y = layer.Output();
  const bool is_whole = layer.Op().Is<ops::Attention>();
  if (!is_whole && PlainProduct(y) != &layer) {
    return;
  }
  AttentionFinder found(layer);
  if (is_whole) {
    found.TakeInTransposes();
  } else if (!found.Find(graph.Symbols())) {
    return;
  }
  const int rank = y->Info().shape.Rank();
  if (const auto order = PermutationOf(y->SoleConsumer()); order && order->back() == rank - 1) {
    found.op.result_order = Compose(found.op.result_order, *order);
    y = found.layers.emplace_back(y->SoleConsumer())->Output();
  }
  if (found.layers.size() > 1) {
    graph.BeginRewrite(found.layers);
    graph.ReplaceUses(y, graph.Add(found.op, found.inputs));
  }
}

}  // namespace tenon
