#include "formats/onnx/scope.h"

#include <algorithm>
#include <cstring>
#include <queue>
#include <unordered_set>

#include "base/fork.h"
#include "base/limits.h"
#include "base/local_arena.h"
#include "formats/onnx/sparse.h"
#include "formats/onnx/tensors.h"

namespace tenon::onnx {
namespace {

/// A newer opset may give any operator a new meaning.
constexpr int64_t kNewestOpset = 29;

/// An order that most pairs settle without a look at their letters.
bool IsBefore(std::string_view a, std::string_view b) {
  return a.size() != b.size() ? a.size() < b.size() : a < b;
}

const Translation* FindTranslation(std::string_view kind) {
  const ForkDelay no_fork;
  static const std::vector<Translation> kSorted = [] {
    std::vector<Translation> all;
    for (const Translations family :
         {kAttentionOperators,      kControlOperators,     kConversionOperators,
          kEinsumOperators,         kElementwiseOperators, kIndexingOperators,
          kIntegerProductOperators, kLegacyOperators,      kLogicOperators,
          kLossOperators,           kMatMulOperators,      kMovementOperators,
          kNormalizationOperators,  kPackingOperators,     kQLinearOperators,
          kQuantizationOperators,   kRandomOperators,      kRecurrentOperators,
          kReductionOperators,      kReshapingOperators,   kResizeOperators,
          kSequenceOperators,       kSignalOperators,      kVisionOperators,
          kWindowOperators}) {
      all.insert(all.end(), family.begin(), family.end());
    }
    std::ranges::sort(all, IsBefore, &Translation::op_type);
    return all;
  }();
  const auto found = std::ranges::lower_bound(kSorted, kind, IsBefore, &Translation::op_type);
  return found != kSorted.end() && found->op_type == kind ? &*found : nullptr;
}

Items RunTranslation(const Translation& translation, Node& node) {
  if (const auto* one = std::get_if<Term (*)(Node&)>(&translation.translate)) {
    return {{(*one)(node)}};
  }
  if (const auto* several = std::get_if<Values (*)(Node&)>(&translation.translate)) {
    return Unflatten((*several)(node), {});
  }
  return std::get<Items (*)(Node&)>(translation.translate)(node);
}

/// Of small constants with one name, every release of ONNX Runtime takes the last. Of larger ones,
/// some take the first.
void RequireClearChoice(std::string_view name, const Constant& first, const Constant& last) {
  constexpr size_t kLeastDisputedBytes = 128;
  const size_t size = std::max(first.Info().ByteSize(), last.Info().ByteSize());
  Require(size < kLeastDisputedBytes ||
              (first.Info() == last.Info() &&
               std::memcmp(first.Load().Data(), last.Load().Data(), size) == 0),
          "the constant '{}' is defined twice with different values, and releases of ONNX Runtime "
          "disagree on which counts",
          name);
}

}  // namespace

std::string KindOf(const NodeProto& node) {
  return node.domain.empty() ? std::string(node.op_type)
                             : Format("{}.{}", node.domain, node.op_type);
}

std::string_view NameOf(const NodeProto& node) {
  return node.name.empty() && !node.outputs.empty() ? node.outputs[0] : node.name;
}

void RequireKnownOpset(int64_t opset) {
  RequireSupported(opset <= kNewestOpset,
                   "ONNX opset {} is newer than {}, the newest that is supported; export the model "
                   "for an older opset",
                   opset, kNewestOpset);
}

Reading::Reading(const ModelProto& model, TensorStore& store, const LoadOptions& load_options)
    : tensors(store), options(load_options), has_overridable_inputs(model.ir_version >= 4) {
  for (const FunctionProto& function : model.functions) {
    const std::tuple key(function.domain, function.name, function.overload);
    Require(functions.emplace(key, &function).second, "the function '{}' is defined twice",
            function.name);
  }
}

const FunctionProto* Reading::FindFunction(const NodeProto& node) const {
  const auto found = functions.find({node.domain, node.op_type, node.overload});
  return found != functions.end() ? found->second : nullptr;
}

bool Reading::IsKnown(const NodeProto& node) const {
  const std::string kind = KindOf(node);
  return FindTranslation(kind) != nullptr || FindFunction(node) != nullptr ||
         options.custom_operators.contains(kind);
}

Reading::Body& Reading::BodyAt(std::string_view bytes) {
  auto found = bodies.find(bytes.data());
  if (found == bodies.end()) {
    found = bodies.emplace(bytes.data(), Body{ParseGraph(bytes)}).first;
    RequireOperatorCount(nodes_in_bodies += found->second.proto.nodes.size());
  }
  return found->second;
}

void Reading::ForEachNameRead(const NodeProto& node,
                              const std::function<void(std::string_view)>& visit, int depth) {
  RequireSupported(depth <= kMaxNesting, "its bodies are nested more than {} deep", kMaxNesting);
  const auto find_outer_names = [&](const GraphProto& body) {
    LocalArena<4096> arena;
    std::pmr::unordered_set<std::string_view> known(2 * body.nodes.size(), &arena);
    std::ranges::for_each(body.inputs, [&](const auto& input) { known.insert(input.name); });
    std::ranges::for_each(body.initializers, [&](const auto& own) { known.insert(own.name); });
    for (const NodeProto& inner : body.nodes) {
      known.insert(inner.outputs.begin(), inner.outputs.end());
    }
    std::vector<std::string_view> names;
    const auto note = [&](std::string_view name) {
      if (!name.empty() && known.insert(name).second) {
        names.push_back(name);
      }
    };
    for (const NodeProto& inner : body.nodes) {
      ForEachNameRead(inner, note, depth + 1);
    }
    std::ranges::for_each(body.outputs, note, &ValueInfoProto::name);
    return names;
  };
  for (const std::string_view name : node.inputs) {
    if (!name.empty()) {
      visit(name);
    }
  }
  for (const AttributeProto& attribute : node.attributes) {
    for (const std::string_view bytes : attribute.graphs) {
      Body& body = BodyAt(bytes);
      if (!body.outer_names) {
        body.outer_names = find_outer_names(body.proto);
      }
      std::ranges::for_each(*body.outer_names, std::cref(visit));
    }
  }
}

Scope::Scope(Reading& reading, const GraphProto& proto, Block& block, int64_t opset, Scope* outer,
             const Call* call)
    : reading_(reading), proto_(proto), block_(block), opset_(opset), outer_(outer), call_(call) {
  DefineNames();
  SortNodes();
}

Constant Scope::ConstantOf(const Symbol& symbol) {
  if (!symbol.producer) {
    return symbol.sparse != nullptr ? ReadSparse(reading_.tensors, *symbol.sparse)
                                    : reading_.tensors.Read(*symbol.initializer);
  }
  const NodeProto proto = WithArguments(proto_.nodes[*symbol.producer]);
  Block block;
  block.GetGraph().BeginSource(std::string(NameOf(proto)), "Constant");
  Node node(*this, block, proto, {});
  return *RunTranslation(*FindTranslation("Constant"), node)[0].values->GetConstant();
}

void Scope::Define(std::string_view name, const Symbol& symbol) {
  const auto is_constant = [&](const Symbol& candidate) {
    return candidate.producer ? KindOf(proto_.nodes[*candidate.producer]) == "Constant"
                              : !candidate.is_input;
  };
  const auto [entry, is_new] = symbols_.emplace(name, symbol);
  Require(is_new || (is_constant(entry->second) && is_constant(symbol)),
          "the tensor '{}' is defined twice", name);
  if (!is_new) {
    RequireClearChoice(name, ConstantOf(entry->second), ConstantOf(symbol));
  }
  entry->second = symbol;
}

void Scope::DefineNames() {
  symbols_.reserve(proto_.initializers.size() + proto_.inputs.size() + proto_.nodes.size());
  for (const TensorProto& initializer : proto_.initializers) {
    Define(initializer.name, {.initializer = &initializer});
  }
  for (const SparseTensorProto& sparse : proto_.sparse_initializers) {
    Define(sparse.values.name, {.sparse = &sparse});
  }
  const bool is_overridable =
      outer_ == nullptr && call_ == nullptr && reading_.has_overridable_inputs;
  for (const ValueInfoProto& input : proto_.inputs) {
    const auto found = symbols_.find(input.name);
    if (found != symbols_.end() && !found->second.is_input) {
      if (!is_overridable) {
        continue;
      }
      if (!reading_.options.input_shapes.contains(std::string(input.name))) {
        overridable_inputs_.push_back(&input);
        continue;
      }
      if (found->second.initializer != nullptr) {
        // Its external file stays one of the model's, whichever initializers are fed.
        reading_.tensors.Read(*found->second.initializer);
      }
      symbols_.erase(found);
    }
    Define(input.name, {.is_input = true});
    inputs_.push_back(&input);
  }
  for (size_t index = 0; index < proto_.nodes.size(); ++index) {
    for (const std::string_view name : proto_.nodes[index].outputs) {
      if (!name.empty()) {
        Define(name, {.producer = index});
      }
    }
  }
  for (const ValueInfoProto& info : proto_.value_infos) {
    if (const auto found = symbols_.find(info.name); found != symbols_.end()) {
      found->second.declared = &info;
    }
  }
  Require(!proto_.outputs.empty(), "its graph has no outputs");
  for (const ValueInfoProto& output : proto_.outputs) {
    Require(outer_ != nullptr || symbols_.contains(output.name), "nothing computes the output '{}'",
            output.name);
    if (const auto found = symbols_.find(output.name); found != symbols_.end()) {
      found->second.is_used = true;
    }
  }
}

void Scope::SortNodes() {
  const std::vector<NodeProto>& nodes = proto_.nodes;
  std::pmr::vector<std::pmr::vector<size_t>> consumers(nodes.size(), &arena_);
  std::vector<size_t> awaited(nodes.size());
  std::priority_queue<size_t, std::vector<size_t>, std::greater<>> ready;
  for (size_t index = 0; index < nodes.size(); ++index) {
    const auto note = [&](std::string_view name) {
      const auto found = symbols_.find(name);
      Require(outer_ != nullptr || found != symbols_.end(),
              "node '{}' ({}) reads '{}', which nothing defines", NameOf(nodes[index]),
              nodes[index].op_type, name);
      if (found != symbols_.end() && found->second.producer) {
        consumers[*found->second.producer].push_back(index);
        ++awaited[index];
        found->second.is_used = true;
      }
    };
    reading_.ForEachNameRead(nodes[index], std::cref(note));
    if (awaited[index] == 0) {
      ready.push(index);
    }
  }
  while (!ready.empty()) {
    const size_t index = ready.top();
    ready.pop();
    nodes_.push_back(&nodes[index]);
    for (const size_t consumer : consumers[index]) {
      if (--awaited[consumer] == 0) {
        ready.push(consumer);
      }
    }
  }
  for (size_t index = 0; index < nodes.size(); ++index) {
    Require(awaited[index] == 0, "node '{}' ({}) depends on a cycle", NameOf(nodes[index]),
            nodes[index].op_type);
  }
}

void Scope::Bind(std::string_view name, const Item& item) {
  symbols_.at(name).item = item;
  // An inner name must not hide one of the model's own from `FindTensor`.
  const bool is_inlined = call_ != nullptr || (outer_ != nullptr && &outer_->block_ == &block_);
  if (!is_inlined && !item.IsSequence() && item.values != nullptr) {
    block_.GetGraph().NameValue(item.values, name);
  }
}

Item Scope::Resolve(std::string_view name) {
  const auto found = symbols_.find(name);
  if (found == symbols_.end()) {
    Require(outer_ != nullptr, "nothing defines '{}'", name);
    return Capture(block_, outer_->Resolve(name));
  }
  const Symbol& symbol = found->second;
  if (!symbol.item && (symbol.initializer != nullptr || symbol.sparse != nullptr)) {
    const auto read = [&] { return block_.AddConstant(ConstantOf(symbol)); };
    Bind(name, {WithContext(read, [&] { return Format("initializer '{}'", name); })});
  }
  Require(symbol.item.has_value(), "'{}' has no value", name);
  return *symbol.item;
}

NodeProto Scope::WithArguments(const NodeProto& node) const {
  NodeProto bound = node;
  bound.attributes.clear();
  for (const AttributeProto& attribute : node.attributes) {
    if (attribute.reference.empty()) {
      bound.attributes.push_back(attribute);
      continue;
    }
    Require(call_ != nullptr, "the attribute '{}' refers to a function's, outside one",
            attribute.name);
    for (const auto* source : {&call_->node.attributes, &call_->function.defaults}) {
      const auto given = std::ranges::find(*source, attribute.reference, &AttributeProto::name);
      if (given != source->end()) {
        bound.attributes.emplace_back(*given).name = attribute.name;
        break;
      }
    }
  }
  return bound;
}

void Scope::AddNode(const NodeProto& node) {
  reading_.expansion.CountOperator(node.inputs.size() + node.outputs.size());
  Items inputs;
  inputs.reserve(node.inputs.size());
  for (const std::string_view name : node.inputs) {
    inputs.push_back(name.empty() ? Item() : Resolve(name));
  }
  const bool refers =
      !std::ranges::all_of(node.attributes, &std::string_view::empty, &AttributeProto::reference);
  const Items outputs = refers ? Translate(WithArguments(node), std::move(inputs))
                               : Translate(node, std::move(inputs));
  const size_t index = &node - proto_.nodes.data();
  for (size_t slot = 0; slot < node.outputs.size(); ++slot) {
    const std::string_view name = node.outputs[slot];
    const Symbol* symbol = name.empty() ? nullptr : &symbols_.at(name);
    if (symbol == nullptr || symbol->producer != index) {
      continue;
    }
    Require(slot < outputs.size() && (outputs[slot].values || !symbol->is_used),
            "it has no output {}", slot);
    if (outputs[slot].values != nullptr) {
      Bind(name, outputs[slot]);
    }
  }
}

Items Scope::Translate(const NodeProto& proto, Items inputs) {
  const std::string kind = KindOf(proto);
  const auto custom = reading_.options.custom_operators.find(kind);
  const bool is_custom = custom != reading_.options.custom_operators.end();
  if (const FunctionProto* function = reading_.FindFunction(proto); function && !is_custom) {
    return Inline(*function, proto, std::move(inputs));
  }
  const Translation* translation = FindTranslation(kind);
  Require(is_custom || translation != nullptr, "the operator is not known");
  Require(opset_ > 0 || !proto.domain.empty() || is_custom,
          "the model imports no opset of the standard operators");
  block_.GetGraph().BeginSource(std::string(NameOf(proto)), kind);
  Node node(*this, block_, proto, std::move(inputs));
  Items outputs = is_custom ? Unflatten(node.AsCustomLayer(custom->second), {})
                            : RunTranslation(*translation, node);
  node.RequireAllRead();
  return outputs;
}

Items Scope::Inline(const FunctionProto& function, const NodeProto& node, Items inputs) {
  RequireKnownOpset(function.opset.value_or(0));
  // Optional inputs at the end may be left off.
  inputs.resize(std::max(inputs.size(), function.body.inputs.size()));
  const Call call{function, node};
  return Scope(reading_, function.body, block_, function.opset.value_or(opset_), nullptr, &call)
      .ReadAll(inputs);
}

Items Scope::ReadBody(const GraphProto& body, Block& block, const Items& inputs) {
  return Scope(reading_, body, block, opset_, this, call_).ReadAll(inputs);
}

Items Scope::ReadAll(const Items& inputs) {
  const Expansion::Level level(reading_.expansion);
  Require(inputs.size() == inputs_.size(), "its body takes {} inputs, and is given {}",
          inputs_.size(), inputs.size());
  for (size_t slot = 0; slot < inputs.size(); ++slot) {
    Bind(inputs_[slot]->name, inputs[slot]);
  }
  for (const NodeProto* node : nodes_) {
    WithContext([&] { AddNode(*node); },
                [&] { return Format("node '{}' ({})", NameOf(*node), KindOf(*node)); });
  }
  Items outputs;
  for (const ValueInfoProto& output : proto_.outputs) {
    outputs.push_back(Resolve(output.name));
  }
  return outputs;
}

}  // namespace tenon::onnx
