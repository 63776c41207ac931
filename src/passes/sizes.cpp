#include "ops/sizes.h"

#include <algorithm>
#include <map>
#include <unordered_map>

#include "graph/dispatch.h"
#include "passes/rewrites.h"
#include "tenon/ops.h"

namespace tenon {
namespace {

using Values = std::vector<const Value*>;

/// A list that would have more is left as the model computes it.
constexpr size_t kMaxWitnesses = 8;
/// In layers, so that the pass stays linear.
constexpr int kMaxWitnessSearch = 16;

/// By layer id: whether the outputs need the layer's data, and not just its shapes.
std::vector<bool> FindComputed(const Graph& graph) {
  std::vector<bool> is_computed(graph.LayerCount());
  std::vector<const Layer*> layers = graph.Layers();
  std::for_each(layers.rbegin(), layers.rend(), [&](const Layer* layer) {
    if (layer->Inputs().empty() || layer->Outputs().empty()) {
      is_computed[layer->Id()] = true;
    }
    for (const Value* input : layer->Inputs()) {
      if (is_computed[layer->Id()] && layer->Op().GetDefinition().reads_data && input != nullptr &&
          input->Producer() != nullptr) {
        is_computed[input->Producer()->Id()] = true;
      }
    }
  });
  return is_computed;
}

bool TakesAnyShape(const Operator& op) {
  return IsOneOf<ops::Transpose, ops::Unary, ops::Clamp, ops::Cast, ops::Softmax, ops::Quantize,
                 ops::Dequantize, ops::Reinterpret>(op);
}

size_t SlotOf(const Value* value, Values& values) {
  const size_t slot = std::ranges::find(values, value) - values.begin();
  if (slot == values.size()) {
    values.push_back(value);
  }
  return slot;
}

/// Is shown the layers in their order of execution.
class SizeFolder {
 public:
  explicit SizeFolder(Graph& graph)
      : graph_(graph), symbols_(graph.Symbols()), is_computed_(FindComputed(graph)) {}

  void Visit(const Layer& layer) {
    const auto is_folded = [&](const Value* value) {
      return value->GetConstant() != nullptr || Express(value).has_value();
    };
    if (graph_.IsRemoved(layer)) {
      return;
    }
    if (!layer.Outputs().empty() && std::ranges::all_of(layer.Outputs(), is_folded) &&
        PassOnWitnesses(layer)) {
      return;
    }
    for (int slot = 0; slot < std::ssize(layer.Inputs()); ++slot) {
      if (const Value* sizes = SizesFor(layer.Input(slot))) {
        graph_.ReplaceInput(layer, slot, sizes);
      }
    }
    for (const Value* output : layer.Outputs()) {
      FindSymbols(output);
    }
  }

 private:
  /// The facts about a tensor hold only where its layer succeeds. If nothing but its shape is used,
  /// the tensor stays an input of what is folded, so that a run with other shapes still fails.
  /// Returns false if there are too many such witnesses.
  bool PassOnWitnesses(const Layer& layer) {
    Values witnesses;
    for (const Value* input : layer.Inputs()) {
      if (input == nullptr || input->Producer() == nullptr) {
        continue;
      }
      if (const auto found = witnesses_.find(input); found != witnesses_.end()) {
        std::ranges::for_each(found->second, [&](const Value* old) { SlotOf(old, witnesses); });
      } else if (const Value* witness = WitnessFor(input)) {
        SlotOf(witness, witnesses);
      }
      if (witnesses.size() > kMaxWitnesses) {
        return false;
      }
    }
    for (const Value* output : layer.Outputs()) {
      witnesses_[output] = witnesses;
    }
    return true;
  }

  /// Null if every layer on the way to `value` runs anyway, or cannot fail.
  const Value* WitnessFor(const Value* value) const {
    for (int step = 0; step < kMaxWitnessSearch; ++step) {
      const Layer* layer = value->Producer();
      if (layer == nullptr || layer->Op().Is<ops::Sizes>() || is_computed_[layer->Id()]) {
        return nullptr;
      }
      if (!TakesAnyShape(layer->Op()) || !layer->Input(0)->Info().shape.HasRank()) {
        break;
      }
      value = layer->Input(0);
    }
    return value;
  }

  /// A rewrite may have replaced the value after which a symbol is named, so any tensor will do.
  void FindSymbols(const Value* value) {
    if (value->Info().shape.IsKnown()) {
      return;
    }
    for (int axis = 0; const Dimension& size : symbols_.DimensionsOf(value)) {
      if (const std::optional<Symbol> symbol = size.AsSymbol()) {
        first_seen_.emplace(*symbol, std::pair(value, axis));
      }
      ++axis;
    }
  }

  /// A list in terms of the tensors seen so far, if it can be had from them.
  std::optional<std::pair<ops::Sizes, Values>> Express(const Value* list) const {
    std::optional<Dimensions> elements = symbols_.AllElementsOf(list);
    if (!elements) {
      return std::nullopt;
    }
    Values inputs;
    const auto read = [&](Symbol symbol) {
      const auto seen = first_seen_.find(symbol);
      if (seen == first_seen_.end() || graph_.IsRemoved(*seen->second.first->Producer())) {
        return Dimension();
      }
      const auto [value, axis] = seen->second;
      return Dimension(Symbol{static_cast<int>(SlotOf(value, inputs)), axis});
    };
    for (Dimension& element : *elements) {
      element = element.Substitute(read).Within(element.Lowest(), element.Highest());
    }
    if (inputs.empty() || std::ranges::any_of(*elements, &Dimension::IsUnknown)) {
      return std::nullopt;
    }
    return std::pair(ops::Sizes{list->Info(), *elements}, inputs);
  }

  /// The result of the `Sizes` that can take the place of `list`, or null.
  const Value* SizesFor(const Value* list) {
    const auto found = witnesses_.find(list);
    auto expressed = found != witnesses_.end() ? Express(list) : std::nullopt;
    if (!expressed) {
      return nullptr;
    }
    auto& [op, inputs] = *expressed;
    for (const Value* witness : found->second) {
      SlotOf(witness, inputs);
    }
    Dimensions key = op.elements;
    key.insert(key.end(), {static_cast<int64_t>(op.result.type), op.result.shape.Rank()});
    key.insert(key.end(), op.result.shape.begin(), op.result.shape.end());
    const Value*& sizes = made_[{inputs, key}];
    if (sizes == nullptr || graph_.IsRemoved(*sizes->Producer())) {
      graph_.BeginRewrite({list->Producer()});
      sizes = graph_.Add(op, inputs);
    }
    return sizes;
  }

  Graph& graph_;
  const SymbolTable& symbols_;
  const std::vector<bool> is_computed_;
  /// A tensor and an axis of that size.
  std::map<Symbol, std::pair<const Value*, int>> first_seen_;
  /// For each list that is to be folded.
  std::unordered_map<const Value*, Values> witnesses_;
  std::map<std::pair<Values, Dimensions>, const Value*> made_;
};

}  // namespace

void FoldSizes(Graph& graph) {
  if (!graph.MayHave<ops::Shape>() || graph.Symbols().IsEmpty()) {
    return;
  }
  SizeFolder folder(graph);
  for (const Layer* layer : graph.Layers()) {
    folder.Visit(*layer);
  }
}

}  // namespace tenon
