// The names of an ONNX graph, body or function, and the translation of its nodes in order.
#pragma once

#include <map>
#include <memory_resource>
#include <string>
#include <tuple>
#include <unordered_map>

#include "formats/onnx/node.h"

namespace tenon::onnx {

class TensorStore;

/// "Conv", or "com.microsoft.Gelu".
std::string KindOf(const NodeProto& node);
/// A node without a name goes by its first output's.
std::string_view NameOf(const NodeProto& node);
/// Throws for one that is newer than any that is known.
void RequireKnownOpset(int64_t opset);

/// What all of a model's scopes share.
struct Reading {
  /// A graph in an attribute.
  struct Body {
    GraphProto proto;
    /// The names that it reads and does not define, once they have been asked for.
    std::optional<std::vector<std::string_view>> outer_names{};
  };

  Reading(const ModelProto& model, TensorStore& store, const LoadOptions& load_options);

  /// Null if the model does not define the node's operator itself.
  const FunctionProto* FindFunction(const NodeProto& node) const;
  bool IsKnown(const NodeProto& node) const;
  /// Each is parsed once.
  Body& BodyAt(std::string_view bytes);
  /// Calls `visit` with the node's inputs, and the names that its bodies read from outside.
  void ForEachNameRead(const NodeProto& node, const std::function<void(std::string_view)>& visit,
                       int depth = 0);

  TensorStore& tensors;
  const LoadOptions& options;
  /// Before version 4 of the file format, every initializer had to be listed as an input too.
  bool has_overridable_inputs;
  std::map<std::tuple<std::string_view, std::string_view, std::string_view>, const FunctionProto*>
      functions;
  Expansion expansion;
  /// By where they start.
  std::map<const char*, Body> bodies;
  size_t nodes_in_bodies = 0;
};

class Scope {
 public:
  /// The function that a scope is in.
  struct Call {
    const FunctionProto& function;
    const NodeProto& node;
  };

  /// `opset` is zero if the model imports no standard operators.
  Scope(Reading& reading, const GraphProto& proto, Block& block, int64_t opset,
        Scope* outer = nullptr, const Call* call = nullptr);

  int64_t Opset() const { return opset_; }
  TensorStore& Tensors() const { return reading_.tensors; }
  const GraphProto& BodyAt(std::string_view bytes) { return reading_.BodyAt(bytes).proto; }
  /// The graph's inputs, without those that only list an initializer.
  const std::vector<const ValueInfoProto*>& Inputs() const { return inputs_; }
  /// Those that list an initializer, and would be inputs if the options gave them a shape.
  const std::vector<const ValueInfoProto*>& OverridableInputs() const {
    return overridable_inputs_;
  }
  /// In an order of execution, which is the file's own if that is one.
  const std::vector<const NodeProto*>& Nodes() const { return nodes_; }
  /// Null if the graph does not say what the name stands for.
  const ValueInfoProto* Declared(std::string_view name) const { return symbols_.at(name).declared; }
  bool IsUsed(std::string_view name) const { return symbols_.at(name).is_used; }

  void Bind(std::string_view name, const Item& item);
  /// Throws for what an earlier refusal left without a value. An initializer is read at its first
  /// use, so an unused one does no harm.
  Item Resolve(std::string_view name);
  void AddNode(const NodeProto& node);

  /// Reads a graph that may use this scope's names into `block`, which is this scope's own or one
  /// inside it, and returns its outputs.
  Items ReadBody(const GraphProto& body, Block& block, const Items& inputs);

 private:
  /// What a name stands for.
  struct Symbol {
    bool is_input = false;
    const SparseTensorProto* sparse = nullptr;
    const TensorProto* initializer = nullptr;
    /// The index of the node that computes it.
    std::optional<size_t> producer{};
    const ValueInfoProto* declared = nullptr;
    std::optional<Item> item{};
    bool is_used = false;
  };

  /// The values of an initializer or of a `Constant` node.
  Constant ConstantOf(const Symbol& symbol);
  void Define(std::string_view name, const Symbol& symbol);
  void DefineNames();
  void SortNodes();
  /// The node with the call's attributes in place of those that refer to them.
  NodeProto WithArguments(const NodeProto& node) const;
  Items Translate(const NodeProto& proto, Items inputs);
  Items Inline(const FunctionProto& function, const NodeProto& node, Items inputs);
  Items ReadAll(const Items& inputs);

  Reading& reading_;
  const GraphProto& proto_;
  Block& block_;
  int64_t opset_;
  Scope* outer_;
  const Call* call_;
  std::pmr::monotonic_buffer_resource arena_;
  std::pmr::unordered_map<std::string_view, Symbol> symbols_{&arena_};
  std::vector<const ValueInfoProto*> inputs_;
  std::vector<const ValueInfoProto*> overridable_inputs_;
  std::vector<const NodeProto*> nodes_;
};

/// What a loop's body gives.
struct Iteration {
  /// The next carried items, and then the tensors to stack.
  Items outputs;
  /// Null to go on.
  const Value* condition = nullptr;
};

/// `Block::AddLoop` over items. Returns the last carried ones, and then the stacks.
Items Repeat(
    Block& block, const Term& limit, const Term& condition, const Items& initial,
    const std::function<Iteration(Block& body, const Term& index, const Items& carried)>& step);

}  // namespace tenon::onnx
