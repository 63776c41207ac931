#pragma once

#include <deque>
#include <optional>

#include "armnn/INetwork.hpp"
#include "layer.h"
#include "tenon/network.h"

namespace armnn::detail {

/// An input or output, as an application knows it.
struct Binding {
  std::string name;
  LayerBindingId id;
  TensorInfo info;
};

/// A model that one of Tenon's readers has read.
struct Model {
  tenon::Network network;
  /// Its file, if that is an .armnn one.
  std::shared_ptr<const std::vector<uint8_t>> serialized;
};

/// What an `INetwork` holds.
class Graph {
 public:
  Graph() = default;
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;

  static Graph& Of(const INetwork& network) { return *network.graph_; }

  Layer& Add(LayerType type, const char* name, Parameters parameters, unsigned int inputs,
             unsigned int outputs = 1, const std::vector<const ConstTensor*>& tensors = {});
  Layer& AddBoundary(LayerType type, const char* name, LayerBindingId id);
  Layer& AddConstant(const char* name, const ConstTensor& values);
  /// Adds boundaries, with one `PreCompiled` layer between them.
  void AddWhole(const std::vector<Binding>& inputs, const std::vector<Binding>& outputs);

  /// The inputs, then each other layer after those that it reads, and then the outputs. Throws if a
  /// slot is not connected, or there is a cycle.
  std::vector<const Layer*> Sorted() const;
  void Visit(IStrategy& strategy) const;

  void SetModel(Model model) { model_ = std::move(model); }
  /// Null for a graph that was built. Throws if the application has changed a model's layers.
  const Model* GetModel() const;

 private:
  std::deque<Layer> layers_;
  std::optional<Model> model_;
};

}  // namespace armnn::detail
