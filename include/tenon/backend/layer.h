// The graph as a back end reads it. Layers and values live as long as their engine.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "tenon/backend/constant.h"
#include "tenon/export.h"
#include "tenon/network.h"
#include "tenon/operator.h"

namespace tenon {

class Layer;

namespace ops {

/// The layers through which tensors enter and leave a graph. Back ends meet them only as
/// neighbours, in `TensorHandleFactory::GetCapabilities`.
struct Input {
  TENON_API static const OperatorDefinition& Definition();
};
struct Output {
  TENON_API static const OperatorDefinition& Definition();
};

}  // namespace ops

/// A tensor in a graph: a constant, or the output of one layer.
class TENON_API Value {
 public:
  /// Unique in its graph, and small enough to index a table.
  int Id() const { return id_; }
  /// May be empty.
  const std::string& Name() const { return name_; }
  /// Dimensions, and the rank, may be unknown.
  const TensorInfo& Info() const { return info_; }
  /// Null unless the values are known before any run.
  const Constant* GetConstant() const { return constant_ ? &*constant_ : nullptr; }
  /// Null for a constant that no layer computes.
  const Layer* Producer() const { return producer_; }
  /// One entry for each use. A graph's output is used by an `ops::Output` layer.
  std::span<const Layer* const> Consumers() const { return consumers_; }
  /// The layer that makes the only use, or null.
  const Layer* SoleConsumer() const { return consumers_.size() == 1 ? consumers_[0] : nullptr; }

 private:
  friend class Graph;

  int id_ = 0;
  std::string name_;
  TensorInfo info_;
  std::optional<Constant> constant_;
  const Layer* producer_ = nullptr;
  std::vector<const Layer*> consumers_;
};

/// An operator applied to values.
class TENON_API Layer {
 public:
  explicit Layer(Operator op) : op_(std::move(op)) {}

  /// Unique in its graph, and small enough to index a table.
  int Id() const { return id_; }
  Guid GetGuid() const { return guid_; }
  const std::string& Name() const { return name_; }
  const Operator& Op() const { return op_; }
  /// The model's layers that this one came from.
  std::span<const SourceLayer> Sources() const { return sources_; }

  /// Null entries are optional inputs that were left out.
  std::span<const Value* const> Inputs() const { return inputs_; }
  std::span<const Value* const> Outputs() const { return outputs_; }
  /// Null if the input was left out.
  const Value* Input(int slot) const {
    return std::cmp_less(slot, inputs_.size()) ? inputs_[static_cast<size_t>(slot)] : nullptr;
  }
  const Value* Output(int slot = 0) const { return outputs_.at(static_cast<size_t>(slot)); }
  /// The encoding that the layer chose for its first output, if it chose one.
  const std::optional<Encoding>& OutputEncoding() const { return output_encoding_; }

 private:
  friend class Graph;

  int id_ = 0;
  Guid guid_{};
  std::string name_;
  Operator op_;
  std::vector<SourceLayer> sources_;
  std::vector<const Value*> inputs_;
  std::vector<const Value*> outputs_;
  std::optional<Encoding> output_encoding_;
};

/// "layer 'conv1' (Convolution)", for messages.
TENON_API std::string ToString(const Layer& layer);

}  // namespace tenon
