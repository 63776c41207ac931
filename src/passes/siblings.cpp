// Products that read one tensor, as those of queries, keys and values do, become one product and a
// `Split`. The tensor is then read or transformed once, and threads meet once. That pays only where
// the parts can stay views, so their readers must take tensors with gaps.

#include <algorithm>

#include "graph/constant_views.h"
#include "graph/dispatch.h"
#include "graph/operator_digest.h"
#include "passes/match.h"
#include "passes/reshapes.h"
#include "passes/rewrites.h"
#include "tenon/backend/fused_ops.h"
#include "tenon/ops.h"

namespace tenon {
namespace {

/// A tensor with more readers is left alone, so that the pass stays linear.
constexpr size_t kMostSiblings = 16;

struct Sibling {
  const Layer* product;
  /// Null for none.
  const Layer* activation;

  const Value* Result() const { return (activation != nullptr ? activation : product)->Output(); }
  const Shape& Weights() const { return product->Input(1)->Info().shape; }
};

bool ReadsGaps(const Layer* reader) {
  return IsOneOf<ops::Attention, ops::RotaryEmbedding, ops::Convolution, ops::Transpose>(
      reader->Op());
}

/// The same, or it splits the channels into heads for layers that do.
bool ReadsPartInPlace(const Layer* reader) {
  if (!OnlyChangesShape(*reader)) {
    return ReadsGaps(reader);
  }
  return reader->Output()->Info().shape.Rank() > reader->Input(0)->Info().shape.Rank() &&
         std::ranges::all_of(reader->Output()->Consumers(), ReadsGaps);
}

std::optional<Sibling> AsSibling(const Layer& layer) {
  if (!match::HasOwnFloatWeights(layer)) {
    return std::nullopt;
  }
  const auto* product = layer.Op().If<ops::MatMul>();
  const auto* convolution = layer.Op().If<ops::Convolution>();
  const bool is_plain = product != nullptr ? layer.Input(1)->Info().shape.Rank() == 2
                                           : convolution != nullptr && convolution->groups == 1;
  const Layer* next = layer.Output()->SoleConsumer();
  const bool activates =
      next != nullptr && IsOneOf<ops::Unary, ops::Clamp>(next->Op()) && match::KeepsEncoding(*next);
  const Sibling sibling{&layer, activates ? next : nullptr};
  return is_plain && std::ranges::all_of(sibling.Result()->Consumers(), ReadsPartInPlace)
             ? std::optional(sibling)
             : std::nullopt;
}

bool HaveOneOperator(const Layer* a, const Layer* b) {
  return a == nullptr || b == nullptr ? a == b : DigestOf(a->Op()) == DigestOf(b->Op());
}

bool CanJoin(const Sibling& a, const Sibling& b) {
  if (!HaveOneOperator(a.product, b.product) || !HaveOneOperator(a.activation, b.activation) ||
      a.Weights().Rank() != b.Weights().Rank()) {
    return false;
  }
  const int axis = match::WeightChannelAxis(*a.product);
  Shape alike = a.Weights();
  alike[axis] = b.Weights()[axis];
  return alike == b.Weights();
}

/// Null if none has a bias.
const Value* JoinBiases(Graph& graph, const std::vector<Sibling>& siblings,
                        const std::vector<int64_t>& channels) {
  std::vector<float> biases;
  bool has_any = false;
  for (size_t index = 0; index < siblings.size(); ++index) {
    biases.resize(biases.size() + channels[index]);
    if (const Value* bias = siblings[index].product->Input(2)) {
      const Tensor own = bias->GetConstant()->Load();
      std::ranges::copy(own.As<float>(), biases.end() - channels[index]);
      has_any = true;
    }
  }
  return has_any ? graph.AddConstant(Tensor(TensorView(biases.data(), {std::ssize(biases)})))
                 : nullptr;
}

void Join(Graph& graph, const std::vector<Sibling>& siblings) {
  const Layer& first = *siblings[0].product;
  const int axis = match::WeightChannelAxis(first);
  std::vector<const Layer*> products;
  std::vector<const Layer*> activations;
  std::vector<Constant> weights;
  std::vector<int64_t> channels;
  for (const Sibling& sibling : siblings) {
    products.push_back(sibling.product);
    activations.push_back(sibling.activation);
    weights.push_back(*sibling.product->Input(1)->GetConstant());
    channels.push_back(sibling.Weights()[axis]);
  }
  const std::optional<Constant> joined = Joined(weights, axis);
  if (!joined) {
    return;
  }
  graph.BeginRewrite(products);
  const Value* whole = graph.Add(first.Op(), {first.Input(0), graph.ShareConstant(*joined),
                                              JoinBiases(graph, siblings, channels)});
  if (activations[0] != nullptr) {
    graph.BeginRewrite(activations);
    whole = graph.Add(activations[0]->Op(), {whole});
  }
  const Layer& split = graph.AddLayer(ops::Split{-1, static_cast<int>(siblings.size())},
                                      {whole, graph.AddIntegers(channels)});
  for (int slot = 0; const Sibling& sibling : siblings) {
    graph.ReplaceUses(sibling.Result(), split.Output(slot++));
  }
}

}  // namespace

void JoinSiblingProducts(Graph& graph, const Layer& layer) {
  const Value* data = layer.Input(0);
  const size_t readers = data->Consumers().size();
  const std::optional<Sibling> first =
      readers > 1 && readers <= kMostSiblings && data->Info().shape.HasRank() ? AsSibling(layer)
                                                                              : std::nullopt;
  if (!first) {
    return;
  }
  std::vector<Sibling> siblings = {*first};
  for (const Layer* reader : data->Consumers()) {
    const std::optional<Sibling> other =
        reader != &layer && reader->Input(0) == data ? AsSibling(*reader) : std::nullopt;
    if (other && CanJoin(*first, *other)) {
      siblings.push_back(*other);
    }
  }
  if (siblings.size() > 1) {
    Join(graph, siblings);
  }
}

}  // namespace tenon
