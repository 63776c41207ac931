#include <algorithm>
#include <map>

#include "graph/constant_propagation.h"
#include "graph/evaluation.h"
#include "passes/match.h"
#include "passes/permutation.h"
#include "passes/rewrites.h"
#include "passes/size_tracker.h"
#include "tenon/error.h"
#include "tenon/ops.h"

namespace tenon {
namespace {

constexpr Size kRest{nullptr, -1};

class SizeSimplifier {
 public:
  explicit SizeSimplifier(Graph& graph) : graph_(graph) {}

  void Visit(const Layer& layer) {
    if (graph_.IsRemoved(layer) || tracker_.TrackElements(layer)) {
      return;
    }
    if (const Value* simpler = layer.Op().Is<ops::Reshape>() ? SimplifyReshape(layer) : nullptr) {
      tracker_.TrackDimensions(*simpler->Producer());
      return graph_.ReplaceUses(layer.Output(), simpler);
    }
    for (int slot = 0; slot < std::ssize(layer.Inputs()); ++slot) {
      const Value* input = layer.Input(slot);
      const bool is_computed = input != nullptr && input->GetConstant() == nullptr;
      if (const auto elements = is_computed ? tracker_.ElementsOf(input) : std::nullopt) {
        graph_.BeginRewrite({input->Producer()});
        graph_.ReplaceInput(layer, slot, ListOf(*elements, input->Info()));
      }
    }
    tracker_.TrackDimensions(*Refreshed(layer));
  }

 private:
  /// The layer, or the same again if more is now known of its results.
  const Layer* Refreshed(const Layer& layer) {
    const auto is_open = [](const Value* value) { return !value->Info().shape.IsKnown(); };
    if (layer.Inputs().empty() || std::ranges::none_of(layer.Outputs(), is_open)) {
      return &layer;
    }
    const auto infos = InferLayer(layer.Op(), layer.Inputs(), layer.OutputEncoding());
    const auto is_same = [](const TensorInfo& info, const Value* old) {
      return info == old->Info();
    };
    const auto fits = [](const TensorInfo& info, const Value* old) {
      return Fits(info, old->Info());
    };
    if (std::ranges::equal(infos, layer.Outputs(), is_same) ||
        !std::ranges::equal(infos, layer.Outputs(), fits)) {
      return &layer;
    }
    graph_.BeginRewrite({&layer});
    const Layer& fresh = graph_.AddLayer(layer.Op(), {layer.Inputs().begin(), layer.Inputs().end()},
                                         layer.OutputEncoding());
    for (int slot = 0; slot < std::ssize(infos); ++slot) {
      graph_.ReplaceUses(layer.Output(slot), fresh.Output(slot));
    }
    return &fresh;
  }

  /// One value for all the lists that have these elements.
  const Value* ListOf(const Sizes& elements, const TensorInfo& info) {
    std::vector<int64_t> key{static_cast<int64_t>(info.type), info.shape.Rank()};
    for (const Size& size : elements) {
      key.insert(key.end(), {size.tensor != nullptr ? size.tensor->Id() : -1, size.number});
    }
    const Value*& list = lists_[key];
    if (list == nullptr || (list->Producer() != nullptr && graph_.IsRemoved(*list->Producer()))) {
      list = IsShuffle(elements) ? Shuffle(elements, info.type) : Spell(elements, info.type);
      list = info.shape.Rank() == 0 ? graph_.Add(ops::Squeeze{}, {list}) : list;
      tracker_.SetElements(list, elements);
    }
    return list;
  }

  /// Whether they are one tensor's dimensions, and not a run of them.
  static bool IsShuffle(const Sizes& elements) {
    const auto is_of_first = [&](const Size& size) {
      return size.tensor != nullptr && size.tensor == elements[0].tensor;
    };
    const auto skips = [](const Size& a, const Size& b) { return b.number != a.number + 1; };
    return std::ranges::all_of(elements, is_of_first) &&
           std::ranges::adjacent_find(elements, skips) != elements.end();
  }

  const Value* Shuffle(const Sizes& elements, DataType type) {
    std::vector<int64_t> axes;
    std::ranges::transform(elements, std::back_inserter(axes), &Size::number);
    const Value* dimensions = graph_.Add(ops::Shape{.type = type}, {elements[0].tensor});
    return graph_.Add(ops::Gather{}, {dimensions, graph_.AddIntegers(axes)});
  }

  /// Runs of numbers are constants, and runs of one tensor's axes are each a `Shape`.
  const Value* Spell(const Sizes& elements, DataType type) {
    std::vector<const Value*> parts;
    auto first = elements.begin();
    do {
      std::vector<int64_t> numbers;
      const Value* tensor = first != elements.end() ? first->tensor : nullptr;
      for (; first != elements.end() && first->tensor == tensor &&
             (tensor == nullptr || numbers.empty() || first->number == numbers.back() + 1);
           ++first) {
        numbers.push_back(first->number);
      }
      parts.push_back(tensor == nullptr
                          ? graph_.Add(ops::Cast{type}, {graph_.AddIntegers(numbers)})
                          : graph_.Add(ops::Shape{static_cast<int>(numbers.front()),
                                                  static_cast<int>(numbers.back() + 1), type},
                                       {tensor}));
    } while (first != elements.end());
    return parts.size() == 1 ? parts[0] : graph_.Add(ops::Concat{}, parts);
  }

  /// The sizes that a `Reshape` is given. Empty if they are not known, or the layer is another.
  Sizes SizesOf(const Layer* layer) const {
    return layer != nullptr && layer->Op().Is<ops::Reshape>()
               ? tracker_.ElementsOf(layer->Input(1)).value_or(Sizes{})
               : Sizes{};
  }

  /// What may take the place of the layer's result, or null.
  const Value* SimplifyReshape(const Layer& layer) {
    const Sizes sizes = SizesOf(&layer);
    const Layer* inner = layer.Input(0)->Producer();
    if (sizes.empty() || layer.Input(0)->Info().quantization.IsPerAxis()) {
      return nullptr;
    }
    const Value* unfolded =
        inner != nullptr && !inner->Inputs().empty() ? Unfold(layer, sizes, *inner) : nullptr;
    return unfolded != nullptr ? unfolded : CopyDimensions(layer, sizes);
  }

  /// Exporters fold the leading axes into one for a product or a transpose, and unfold them after.
  const Value* Unfold(const Layer& layer, const Sizes& sizes, const Layer& inner) {
    const Layer* fold = inner.Input(0) != nullptr ? inner.Input(0)->Producer() : nullptr;
    const Sizes folded = SizesOf(fold);
    if (folded.size() < 2 || folded[0] != kRest || layer.Input(0)->SoleConsumer() == nullptr) {
      return nullptr;
    }
    Sizes expected = tracker_.DimensionsOf(fold->Input(0));
    const size_t rank = expected.size();
    if (rank < folded.size() ||
        !std::equal(folded.rbegin(), folded.rend() - 1, expected.rbegin())) {
      return nullptr;
    }
    std::vector<const Value*> inputs(inner.Inputs().begin(), inner.Inputs().end());
    inputs[0] = fold->Input(0);
    Operator op = inner.Op();
    if (folded.size() == 3 && PermutationOf(&inner) == Permutation{0, 2, 1}) {
      Permutation order = IdentityPermutation(static_cast<int>(rank));
      std::swap(order[rank - 1], order[rank - 2]);
      std::swap(expected[rank - 1], expected[rank - 2]);
      op = ops::Transpose{order};
    } else if (folded.size() == 2 && op.Is<ops::MatMul>() && !op.As<ops::MatMul>().transpose_a &&
               inputs[1]->Info().shape.Rank() == 2) {
      expected.back() = tracker_.DimensionsOf(inner.Output())[1];
    } else {
      return nullptr;
    }
    if (sizes != expected) {
      return nullptr;
    }
    graph_.BeginRewrite({&inner, fold, &layer});
    return graph_.Add(op, inputs, inner.OutputEncoding());
  }

  /// Sizes that are the data's own, on the same axes, need not be computed.
  const Value* CopyDimensions(const Layer& layer, const Sizes& sizes) {
    const Sizes own = tracker_.DimensionsOf(layer.Input(0));
    const bool copies = layer.Op().As<ops::Reshape>().zero_copies_dimension;
    std::vector<int64_t> numbers;
    for (size_t axis = 0; axis < sizes.size(); ++axis) {
      const Size& size = sizes[axis];
      const bool is_own = axis < own.size() && size == own[axis];
      if (size.tensor != nullptr ? !is_own : size.number == 0 && !copies) {
        return nullptr;
      }
      numbers.push_back(size.tensor != nullptr ? 0 : size.number);
    }
    if (layer.Input(1)->GetConstant() != nullptr) {
      return nullptr;
    }
    graph_.BeginRewrite({&layer});
    return graph_.Add(ops::Reshape{true}, {layer.Input(0), graph_.AddIntegers(numbers)});
  }

  Graph& graph_;
  SizeTracker tracker_;
  std::map<std::vector<int64_t>, const Value*> lists_;
};

}  // namespace

void SimplifySizes(Graph& graph) {
  const auto reads_shape = [](const Layer* layer) { return layer->Op().Is<ops::Shape>(); };
  if (std::ranges::none_of(graph.Layers(), reads_shape)) {
    return;
  }
  Graph copy(graph);
  try {
    SizeSimplifier simplifier(copy);
    for (const Layer* layer : copy.Layers()) {
      simplifier.Visit(*layer);
    }
  } catch (const Error&) {
    // A layer has turned out never to be valid. It may be in a branch that no run takes.
    return;
  }
  graph = std::move(copy);
}

}  // namespace tenon
