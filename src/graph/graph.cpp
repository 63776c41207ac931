#include "graph/graph.h"

#include <algorithm>
#include <atomic>
#include <queue>
#include <utility>

#include "base/check.h"
#include "base/local_arena.h"
#include "base/memory_budget.h"
#include "graph/constant_propagation.h"
#include "graph/constant_recipe.h"
#include "graph/evaluation.h"

namespace tenon {
namespace {

/// A layer that absorbs a long chain lists only its start, so that rewriting stays linear.
constexpr size_t kMaxSources = 256;
/// Each output's formulas copy the names in them, so longer ones stay out.
constexpr size_t kMaxAxisName = 256;
constexpr size_t kNoUse = SIZE_MAX;

void AppendSources(std::vector<SourceLayer>& sources, const Layer& layer) {
  for (const SourceLayer& source : layer.Sources()) {
    if (sources.size() < kMaxSources &&
        std::ranges::find(sources, source.guid, &SourceLayer::guid) == sources.end()) {
      sources.push_back(source);
    }
  }
}

const std::string& NameOf(const State& state) {
  return state.port.name;
}

bool IsUnused(const Layer& layer) {
  if (layer.Op().Is<ops::Input>() || layer.Op().Is<ops::Output>()) {
    return false;
  }
  return std::ranges::all_of(layer.Outputs(),
                             [](const Value* output) { return output->Consumers().empty(); });
}

}  // namespace

Guid NewGuid() {
  static std::atomic<uint64_t> last{0};
  return Guid{++last};
}

Graph::Graph(const Graph& other)
    : layer_states_(other.layer_states_),
      order_(other.order_),
      is_tidy_(other.is_tidy_),
      unfolded_(other.unfolded_),
      operators_(other.operators_),
      symbols_(other.symbols_),
      input_ports_(other.input_ports_),
      output_ports_(other.output_ports_),
      input_layers_(other.input_layers_),
      output_layers_(other.output_layers_),
      states_(other.states_),
      annotations_(other.annotations_),
      fold_allowance_(other.fold_allowance_) {
  auto& values = storage_->values = other.storage_->values;
  auto& layers = storage_->layers = other.storage_->layers;
  storage_->names = other.storage_->names;
  const auto own = [](const auto* item, auto& table) {
    return item != nullptr ? &table[item->Id()] : nullptr;
  };
  const auto copy = [&]<class T>(std::span<T>& list, const auto& change) {
    const std::span<T> others = std::exchange(list, NewList<T>(list.size()));
    std::ranges::transform(others, list.begin(), change);
  };
  const auto own_layer = [&](const Layer* layer) { return own(layer, layers); };
  const auto own_value = [&](const Value* value) { return own(value, values); };
  for (Value& value : values) {
    value.producer_ = own_layer(value.producer_);
    value.room_for_consumers_ = value.consumers_.size();
    copy(value.consumers_, own_layer);
  }
  for (Layer& layer : layers) {
    copy(layer.inputs_, own_value);
    copy(layer.outputs_, own_value);
    copy(layer_states_[layer.id_].uses, std::identity());
  }
}

void Graph::BeginSource(std::string name, std::string kind) {
  origin_ = std::make_shared<const Layer::Origin>(
      Layer::Origin{{NewGuid(), std::move(name), std::move(kind)}});
  position_.reset();
}

std::shared_ptr<const Layer::Origin> Graph::MergeOrigins(std::span<const Layer* const> layers) {
  const Layer& first = *layers.front();
  if (std::ranges::all_of(layers,
                          [&](const Layer* any) { return any->origin_ == first.origin_; })) {
    return first.origin_;
  }
  Layer::Origin merged{{Guid{}, first.Name(), {}}};
  merged.all.reserve(std::min(layers.size(), kMaxSources));
  for (const Layer* layer : layers) {
    AppendSources(merged.all, *layer);
  }
  return std::make_shared<const Layer::Origin>(std::move(merged));
}

void Graph::BeginRewrite(std::span<const Layer* const> replaced) {
  origin_ = MergeOrigins(replaced);
  position_ = 0;
  for (const Layer* layer : replaced) {
    position_ = std::max(*position_, layer_states_[layer->Id()].position);
  }
}

void Graph::BeginRewrite(std::initializer_list<const Layer*> replaced) {
  BeginRewrite(std::span(replaced.begin(), replaced.size()));
}

Value& Graph::NewValue(const TensorInfo& info) {
  Value& value = storage_->values.emplace_back();
  value.id_ = ValueCount() - 1;
  value.info_ = info;
  return value;
}

Value& Graph::NewOutput(Layer& layer, const TensorInfo& info) {
  Value& value = NewValue(info);
  value.producer_ = &layer;
  layer.outputs_ = {layer.outputs_.data(), layer.outputs_.size() + 1};
  layer.outputs_.back() = &value;
  return value;
}

Layer& Graph::NewLayer(const Operator& op, std::span<const Value* const> inputs, size_t outputs) {
  if (origin_ == nullptr) {
    origin_ = std::make_shared<const Layer::Origin>();
  }
  // If memory runs out, no list is left with items that were never written.
  const auto own_inputs = NewList<const Value*>(inputs.size());
  const auto room_for_outputs = NewList<const Value*>(outputs);
  const auto uses = NewList<size_t>(inputs.size());
  std::ranges::copy(inputs, own_inputs.begin());
  std::ranges::fill(uses, kNoUse);
  layer_states_.resize(LayerCount() + 1);
  Layer& layer = storage_->layers.emplace_back(op);
  layer.id_ = LayerCount() - 1;
  layer.guid_ = NewGuid();
  layer.origin_ = origin_;
  layer.inputs_ = own_inputs;
  layer.outputs_ = room_for_outputs.first(0);
  layer_states_.back() = {.position = position_.value_or(layer.id_), .uses = uses};
  for (size_t slot = 0; slot < inputs.size(); ++slot) {
    if (inputs[slot] != nullptr) {
      AddUse(layer, slot);
    }
  }
  if (std::ranges::find(operators_, &op.GetDefinition()) == operators_.end()) {
    operators_.push_back(&op.GetDefinition());
  }
  order_.push_back(layer.id_);
  is_tidy_ = false;
  return layer;
}

Value& Graph::NewInput(const Port& port) {
  Layer& layer = NewLayer(ops::Input{}, {}, 1);
  layer.origin_ = std::make_shared<const Layer::Origin>(Layer::Origin{{Guid{}, port.name, {}}});
  return NewOutput(layer, port.info);
}

int Graph::NewOutputLayer(const std::string& name, const Value* value) {
  Layer& layer = NewLayer(ops::Output{}, {&value, 1}, 0);
  layer.origin_ = std::make_shared<const Layer::Origin>(Layer::Origin{{Guid{}, name, {}}});
  return layer.Id();
}

const Value* Graph::AddInput(Port port) {
  CheckInfo(port.info);
  const Value* value = &NewInput(port);
  NameValue(value, port.name);
  input_layers_.push_back(value->Producer()->Id());
  input_ports_.push_back(std::move(port));
  return value;
}

std::string Graph::NameOfAxis(Symbol symbol) const {
  const Layer& layer = *storage_->values[symbol.tensor].Producer();
  if (!layer.Op().Is<ops::Input>()) {
    return {};
  }
  const auto input = std::ranges::lower_bound(input_layers_, layer.Id());
  if (input != input_layers_.end() && *input == layer.Id()) {
    const auto& names = input_ports_[input - input_layers_.begin()].dimension_names;
    if (symbol.axis < std::ssize(names) && !names[symbol.axis].empty()) {
      return names[symbol.axis].size() <= kMaxAxisName ? names[symbol.axis] : std::string();
    }
  }
  return layer.Name().size() <= kMaxAxisName ? Format("{}[{}]", layer.Name(), symbol.axis)
                                             : std::string();
}

std::string Graph::NameOfDimension(const Dimension& dimension) const {
  // The text cannot tell apart axes of one name, so it is simplified as if they were one. If that
  // is not enough, they are taken not to be empty, so that no `Reshape` copies for a computed 0.
  for (const int64_t least : {0, 1}) {
    std::map<std::string, Symbol> named;
    const Dimension merged = dimension.Substitute([&](Symbol symbol) {
      const Symbol first = named.emplace(NameOfAxis(symbol), symbol).first->second;
      return Dimension(first).Within(least, kMaxElements);
    });
    if (named.contains("") || merged.AsNumber()) {
      break;
    }
    if (std::string text = Spell(merged, std::bind_front(&Graph::NameOfAxis, this));
        !text.empty()) {
      return text;
    }
  }
  return {};
}

void Graph::AddOutput(std::string name, const Value* value,
                      std::vector<std::string> dimension_names, PortRole role) {
  const Dimensions dimensions = symbols_.DimensionsOf(value);
  for (size_t axis = 0; axis < dimensions.size(); ++axis) {
    if (std::string text = NameOfDimension(dimensions[axis]); !text.empty()) {
      dimension_names.resize(dimensions.size());
      dimension_names[axis] = std::move(text);
    }
  }
  output_layers_.push_back(NewOutputLayer(name, value));
  output_ports_.push_back({std::move(name), value->Info(), std::move(dimension_names), role});
}

const Value* Graph::AddState(Port port, Constant initial) {
  CheckInfo(port.info);
  Require(std::ranges::count(states_, port.name, NameOf) == 0,
          "the network has a state named '{}' already", port.name);
  Require(Fits(initial.Info(), port.info), "state '{}' is {}, and cannot start as {}", port.name,
          port.info, initial.Info());
  Value& value = NewInput(port);
  value.name_ = std::make_shared<const std::string>(port.name);
  states_.push_back({std::move(port), std::move(initial), value.Producer()->Id()});
  return &value;
}

void Graph::UpdateState(std::string_view name, const Value* next) {
  const auto state = std::ranges::find(states_, name, NameOf);
  Require(state != states_.end(), "the network has no state named '{}'", name);
  Require(!state->output_layer, "state '{}' has its next value already", name);
  Require(Fits(next->Info(), state->port.info), "state '{}' is {}, and cannot become {}", name,
          state->port.info, next->Info());
  state->output_layer = NewOutputLayer(state->port.name, next);
}

const Value* Graph::ShareConstant(Constant constant) {
  Value& value = NewValue(constant.Info());
  value.constant_ = std::move(constant);
  return &value;
}

const Value* Graph::AddConstant(Constant constant) {
  CheckInfo(constant.Info());
  const size_t bytes =
      ConstantRecipe::Of(constant).sparse_bytes.value_or(constant.Info().ByteSize());
  const size_t earned = bytes > kUncountedBytes ? kFoldedPerStoredByte * bytes : 0;
  fold_allowance_ = std::max(fold_allowance_, fold_allowance_ + earned);
  MemoryBudget::AllowLoading(earned);
  return ShareConstant(std::move(constant));
}

const Value* Graph::AddIntegers(const std::vector<int64_t>& values) {
  return AddConstant(Tensor(TensorView(values.data(), {std::ssize(values)})));
}

const Layer& Graph::AddLayer(const Operator& op, std::vector<const Value*> inputs,
                             const std::optional<Encoding>& output) {
  while (!inputs.empty() && inputs.back() == nullptr) {
    inputs.pop_back();
  }
  std::vector<TensorInfo> infos = InferLayer(op, inputs, output);
  std::vector<SymbolTable::Facts> facts = symbols_.Derive(op, inputs, infos);
  const std::vector<Constant> constants =
      PropagateConstants(op, inputs, output, infos, fold_allowance_);
  Layer& layer = NewLayer(op, inputs, infos.size());
  layer.output_encoding_ = output;
  for (size_t slot = 0; slot < infos.size(); ++slot) {
    Value& value = NewOutput(layer, infos[slot]);
    if (!constants.empty()) {
      value.constant_ = constants[slot];
    } else if (!facts.empty()) {
      value.constant_ = symbols_.Record(value, std::move(facts[slot]));
    }
  }
  if (std::ranges::any_of(layer.Outputs(), &Value::GetConstant)) {
    unfolded_.push_back(layer.Id());
  }
  return layer;
}

const Value* Graph::Add(const Operator& op, std::vector<const Value*> inputs,
                        const std::optional<Encoding>& output) {
  return AddLayer(op, std::move(inputs), output).Output();
}

const Layer& Graph::CopyLayer(const Layer& layer, std::span<const Value* const> inputs) {
  origin_ = layer.origin_;
  position_.reset();
  Layer& copy = NewLayer(layer.Op(), inputs, layer.outputs_.size());
  copy.guid_ = layer.guid_;
  copy.output_encoding_ = layer.output_encoding_;
  for (const Value* output : layer.Outputs()) {
    NewOutput(copy, output->Info()).name_ = output->name_;
  }
  return copy;
}

void Graph::NameValue(const Value* value, std::string_view name) {
  if (name.empty()) {
    return;
  }
  // A layer often goes by its output's name.
  auto shared = origin_ != nullptr && origin_->first.name == name
                    ? std::shared_ptr<const std::string>(origin_, &origin_->first.name)
                    : std::make_shared<const std::string>(name);
  if (value->Name().empty()) {
    Mutable(value).name_ = shared;
  }
  const std::string_view key = *shared;
  storage_->names.try_emplace(key, NamedValue{std::move(shared), value->Id()});
}

const Value* Graph::FindValue(std::string_view name) const {
  const auto found = storage_->names.find(name);
  return found != storage_->names.end() ? ValueById(found->second.id) : nullptr;
}

void Graph::ReplaceUses(const Value* value, const Value* replacement) {
  if (value == replacement) {
    return;
  }
  Mutable(value).room_for_consumers_ = 0;
  for (const Layer* consumer : std::exchange(Mutable(value).consumers_, {})) {
    const std::span<const Value*> inputs = consumer->inputs_;
    const auto input = std::ranges::find(inputs, value);
    *input = replacement;
    AddUse(*consumer, input - inputs.begin());
  }
  if (replacement->Name().empty()) {
    Mutable(replacement).name_ = value->name_;
  }
  RemoveIfUnused(value->Producer());
}

void Graph::ReplaceInput(const Layer& layer, int slot, const Value* replacement) {
  DropUse(layer, slot);
  const Value* value = std::exchange(Mutable(layer).inputs_[slot], replacement);
  AddUse(layer, slot);
  RemoveIfUnused(value->Producer());
}

void Graph::MergeSources(const Layer& layer, const Layer& absorbed) {
  Mutable(layer).origin_ = MergeOrigins(std::array{&layer, &absorbed});
}

void Graph::AddUse(const Layer& layer, size_t slot) {
  Value& value = Mutable(layer.inputs_[slot]);
  std::span<const Layer*>& consumers = value.consumers_;
  const size_t count = consumers.size();
  if (count == value.room_for_consumers_) {
    value.room_for_consumers_ = 2 * count + 2;
    const auto larger = NewList<const Layer*>(value.room_for_consumers_);
    std::ranges::copy(consumers, larger.begin());
    consumers = larger;
  }
  consumers = {consumers.data(), count + 1};
  consumers.back() = &layer;
  layer_states_[layer.Id()].uses[slot] = count;
  is_tidy_ = false;
}

void Graph::DropUse(const Layer& layer, size_t slot) {
  is_tidy_ = false;
  const Value* value = layer.inputs_[slot];
  std::span<const Layer*>& consumers = Mutable(value).consumers_;
  const size_t vacant = std::exchange(layer_states_[layer.Id()].uses[slot], kNoUse);
  const Layer* last = consumers.back();
  consumers[vacant] = last;
  consumers = consumers.first(consumers.size() - 1);
  const std::span<size_t> uses = layer_states_[last->Id()].uses;
  for (size_t other = 0; vacant < consumers.size() && other < uses.size(); ++other) {
    if (uses[other] == consumers.size() && last->inputs_[other] == value) {
      uses[other] = vacant;
      break;
    }
  }
}

void Graph::RemoveIfUnused(const Layer* layer) {
  LocalArena<256> arena;
  std::pmr::vector<const Layer*> candidates({layer}, &arena);
  while (!candidates.empty()) {
    const Layer* candidate = candidates.back();
    candidates.pop_back();
    if (candidate == nullptr || IsRemoved(*candidate) || !IsUnused(*candidate)) {
      continue;
    }
    layer_states_[candidate->Id()].removed = true;
    for (size_t slot = candidate->inputs_.size(); slot-- > 0;) {
      if (const Value* input = candidate->inputs_[slot]) {
        DropUse(*candidate, slot);
        candidates.push_back(input->Producer());
      }
    }
  }
}

void Graph::FoldConstants() {
  for (const int id : std::exchange(unfolded_, {})) {
    for (const Value* output : storage_->layers[id].Outputs()) {
      // A fresh value with no producer takes the output's place.
      if (output->constant_ && !output->Consumers().empty()) {
        ReplaceUses(output, ShareConstant(*output->constant_));
      }
    }
  }
}

void Graph::Tidy() {
  if (is_tidy_) {
    return;
  }
  for (const Layer* layer : Layers()) {
    if (IsUnused(*layer)) {
      RemoveIfUnused(layer);
    }
  }
  using Ready = std::pair<int, int>;  // A position and an id.
  std::priority_queue<Ready, std::vector<Ready>, std::greater<>> ready;
  std::vector<int64_t> awaited(storage_->layers.size());
  for (const Layer* layer : Layers()) {
    awaited[layer->Id()] = std::ranges::count_if(layer->Inputs(), [](const Value* input) {
      return input != nullptr && input->Producer() != nullptr;
    });
    if (awaited[layer->Id()] == 0) {
      ready.emplace(layer_states_[layer->Id()].position, layer->Id());
    }
  }
  order_.clear();
  while (!ready.empty()) {
    const int id = ready.top().second;
    ready.pop();
    layer_states_[id].position = static_cast<int>(order_.size());
    order_.push_back(id);
    for (const Value* output : storage_->layers[id].Outputs()) {
      for (const Layer* consumer : output->Consumers()) {
        if (--awaited[consumer->Id()] == 0) {
          ready.emplace(layer_states_[consumer->Id()].position, consumer->Id());
        }
      }
    }
  }
  Require(std::ranges::all_of(awaited, [](int64_t count) { return count == 0; }),
          "the graph has a cycle");
  is_tidy_ = true;
}

std::vector<const Layer*> Graph::Layers() const {
  std::vector<const Layer*> layers;
  layers.reserve(order_.size());
  for (const int id : order_) {
    if (!layer_states_[id].removed) {
      layers.push_back(&storage_->layers[id]);
    }
  }
  return layers;
}

std::string ToString(const Graph& graph) {
  const auto list = [](std::span<const Value* const> values) {
    std::vector<std::string> items;
    for (const Value* value : values) {
      items.push_back(value == nullptr ? "none" : Format("%{} {}", value->Id(), value->Info()));
    }
    return Join(items);
  };
  std::string text;
  for (const Layer* layer : graph.Layers()) {
    text += Format("{}({}) -> {}\n", layer->Op().Describe(), list(layer->Inputs()),
                   list(layer->Outputs()));
  }
  return text;
}

}  // namespace tenon
