#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <memory_resource>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "base/limits.h"
#include "graph/symbols.h"
#include "tenon/backend/layer.h"
#include "tenon/network.h"

namespace tenon {

class SourceFile;

Guid NewGuid();

/// A signature and what it calls.
struct EntryPoint {
  Signature signature;
  /// Null for the main graph.
  std::shared_ptr<const Graph> graph{};
  /// Why it cannot be called, if it cannot.
  std::string refusal{};
};

/// What a network has besides its main graph.
struct Annotations {
  std::map<std::string, std::string> metadata;
  std::vector<EntryPoint> entry_points;
  std::vector<Port> overridable_inputs{};
  /// The model's file, if it has one, and then those of its external data.
  std::vector<std::shared_ptr<const SourceFile>> files{};
};

/// A tensor that outlives a run. It enters and leaves by boundary layers that are not ports.
struct State {
  Port port;
  Constant initial;
  int input_layer = 0;
  /// Empty if a run leaves it as it is.
  std::optional<int> output_layer{};
};

/// Layers and the values between them. Readers build one, passes rewrite it, and back ends read it.
///
/// A graph is always valid: each layer is checked, and its outputs inferred, as it is added. If its
/// inputs are constants, or the symbols prove its results, then its outputs are constants, though
/// the layer stays until `FoldConstants`, so that a pass can still see how a constant was made.
/// Pointers stay valid as long as the graph.
class Graph {
 public:
  Graph() = default;
  /// The copy has the same ids and GUIDs.
  Graph(const Graph& other);
  /// `other` may then only be assigned to or destroyed.
  Graph(Graph&& other) noexcept = default;
  Graph& operator=(const Graph& other) = delete;
  Graph& operator=(Graph&& other) noexcept = default;
  ~Graph() = default;

  // Building.

  /// Layers added from now on stand for this layer of the model.
  void BeginSource(std::string name, std::string kind);
  /// Layers added from now on stand for all of `replaced`. They take the first one's name, and run
  /// where the last one to run did.
  void BeginRewrite(std::span<const Layer* const> replaced);
  void BeginRewrite(std::initializer_list<const Layer*> replaced);

  /// Layers added from now on stand for what those of `other` would.
  void AdoptSource(const Graph& other) {
    origin_ = other.origin_;
    position_.reset();
  }

  /// The work that may still be spent on folding constants, in bytes or in multiply-adds. A reader
  /// passes it into each body and back, so that a model has one allowance.
  size_t& FoldAllowance() { return fold_allowance_; }

  const Value* AddInput(Port port);
  /// The port's info is the value's. An open dimension that follows from the inputs' is named for
  /// how it does, and any other keeps its entry in `dimension_names`.
  void AddOutput(std::string name, const Value* value,
                 std::vector<std::string> dimension_names = {}, PortRole role = PortRole::Values);
  const Value* AddState(Port port, Constant initial);
  void UpdateState(std::string_view name, const Value* next);
  /// A model's own constant, which adds to the allowance.
  const Value* AddConstant(Constant constant);
  /// One from another graph, or folded, which does not.
  const Value* ShareConstant(Constant constant);
  const Value* AddConstant(Tensor values) { return AddConstant(Constant(std::move(values))); }
  /// A constant int64 vector, as shapes and axes are given.
  const Value* AddIntegers(const std::vector<int64_t>& values);
  /// Null inputs are optional ones left out. An invalid layer throws, and changes nothing.
  const Layer& AddLayer(const Operator& op, std::vector<const Value*> inputs,
                        const std::optional<Encoding>& output = std::nullopt);
  /// `AddLayer`, returning the first output.
  const Value* Add(const Operator& op, std::vector<const Value*> inputs,
                   const std::optional<Encoding>& output = std::nullopt);
  /// Adds another graph's layer, with its identity and its outputs' infos, over values of this one.
  /// Their open dimensions are new symbols.
  const Layer& CopyLayer(const Layer& layer, std::span<const Value* const> inputs);
  /// Lets `FindValue` find `value`. A value may have many names, and shows the first.
  void NameValue(const Value* value, std::string_view name);
  Annotations& EditAnnotations() { return annotations_; }

  // Rewriting.

  /// Points every use of `value` at `replacement`, which must hold the same numbers in the same
  /// encoding and must not depend on those uses. Layers left without a use are removed.
  void ReplaceUses(const Value* value, const Value* replacement);
  /// The same for one use.
  void ReplaceInput(const Layer& layer, int slot, const Value* replacement);
  /// Records that `layer` now also does the work of `absorbed`.
  void MergeSources(const Layer& layer, const Layer& absorbed);
  /// Gives a boundary layer another `ops::Input` or `ops::Output`.
  void DescribeBoundary(const Layer& layer, Operator op) { Mutable(layer).op_ = std::move(op); }
  /// Removes the layers whose outputs are constants. Like `Tidy`, it is free if there is no work.
  void FoldConstants();
  /// Removes the layers that no output needs, and restores the order of execution.
  void Tidy();

  // Reading.

  /// The layers, `Input` and `Output` ones too. They are in an order of execution unless the graph
  /// has been rewritten since `Tidy`.
  std::vector<const Layer*> Layers() const;
  bool IsRemoved(const Layer& layer) const { return layer_states_[layer.Id()].removed; }
  /// False if no layer has, or ever had, one of these operators.
  template <OperatorDescriptor... Descriptors>
  bool MayHave() const {
    return ((std::ranges::count(operators_, &Descriptors::Definition()) > 0) || ...);
  }
  const SymbolTable& Symbols() const { return symbols_; }
  /// One more than the largest id.
  int ValueCount() const { return static_cast<int>(storage_->values.size()); }
  int LayerCount() const { return static_cast<int>(storage_->layers.size()); }
  const Value* ValueById(int id) const { return &storage_->values[id]; }
  bool Owns(const Value* value) const {
    return value->Id() < ValueCount() && ValueById(value->Id()) == value;
  }
  const Layer& LayerById(int id) const { return storage_->layers[id]; }
  /// Null if there is none.
  const Value* FindValue(std::string_view name) const;

  const std::vector<Port>& InputPorts() const { return input_ports_; }
  const std::vector<Port>& OutputPorts() const { return output_ports_; }
  const Layer& InputLayer(int index) const { return storage_->layers[input_layers_[index]]; }
  const Layer& OutputLayer(int index) const { return storage_->layers[output_layers_[index]]; }
  const std::vector<State>& States() const { return states_; }
  const Annotations& GetAnnotations() const { return annotations_; }

 private:
  struct LayerState {
    /// Of the layers that are ready to run, the one with the lowest position goes first.
    int position = 0;
    bool removed = false;
    /// By input: where this use is among the value's consumers, of which there may be very many.
    std::span<size_t> uses{};
  };

  struct NamedValue {
    std::shared_ptr<const std::string> name;
    int id;
  };

  /// What has an entry for each layer or value. It comes from one arena, which only grows: calls of
  /// `malloc` and `free` would otherwise take much of a small model's start.
  struct Storage {
    std::pmr::monotonic_buffer_resource arena{4096};
    std::pmr::deque<Value> values{&arena};
    std::pmr::deque<Layer> layers{&arena};
    /// Each key is a view of its entry's name.
    std::pmr::unordered_map<std::string_view, NamedValue> names{&arena};
  };

  /// A list in the arena, whose items are yet to be written.
  template <class T>
  std::span<T> NewList(size_t count) {
    return {std::pmr::polymorphic_allocator<T>(&storage_->arena).allocate(count), count};
  }
  static std::shared_ptr<const Layer::Origin> MergeOrigins(std::span<const Layer* const> layers);
  Value& Mutable(const Value* value) { return storage_->values[value->Id()]; }
  Layer& Mutable(const Layer& layer) { return storage_->layers[layer.Id()]; }
  Value& NewValue(const TensorInfo& info);
  Value& NewOutput(Layer& layer, const TensorInfo& info);
  /// With room for so many outputs, which the caller adds.
  Layer& NewLayer(const Operator& op, std::span<const Value* const> inputs, size_t outputs);
  Value& NewInput(const Port& port);
  /// Returns the layer's id.
  int NewOutputLayer(const std::string& name, const Value* value);
  /// The model's name for an axis of an input or a state, or "x[1]". Empty for another symbol.
  std::string NameOfAxis(Symbol symbol) const;
  /// In terms of those names, or empty.
  std::string NameOfDimension(const Dimension& dimension) const;
  /// These enter a layer's input among its value's consumers, and take it out.
  void AddUse(const Layer& layer, size_t slot);
  void DropUse(const Layer& layer, size_t slot);
  /// Removes the layer if nothing uses it, and then whatever only it used.
  void RemoveIfUnused(const Layer* layer);

  std::unique_ptr<Storage> storage_ = std::make_unique<Storage>();
  std::vector<LayerState> layer_states_;
  std::vector<int> order_;
  /// No layer or use has come or gone since `Tidy`.
  bool is_tidy_ = false;
  /// The ids of the layers with constant outputs that have come since `FoldConstants`.
  std::vector<int> unfolded_;
  std::vector<const OperatorDefinition*> operators_;
  SymbolTable symbols_;
  std::vector<Port> input_ports_;
  std::vector<Port> output_ports_;
  std::vector<int> input_layers_;
  std::vector<int> output_layers_;
  std::vector<State> states_;
  Annotations annotations_;
  /// What new layers stand for, and where they run if that is not last.
  std::shared_ptr<const Layer::Origin> origin_;
  std::optional<int> position_;
  size_t fold_allowance_ = kFreeFoldedBytes;
};

const Graph& GraphOf(const Network& network);
Graph TakeGraph(Network network);
Network NetworkOf(Graph graph);

/// The main graph, and those of the signatures that have their own.
std::vector<const Graph*> EntryGraphs(const Graph& main);
/// The states of all of them, each once. Throws if two of one name differ.
std::vector<State> SharedStates(const Graph& main);

/// A line for each layer, for debugging and for tests of rewrites.
std::string ToString(const Graph& graph);

}  // namespace tenon
