// The graph as a back end reads it. Layers and values live as long as their engine.
#pragma once

#include <memory>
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
  /// Unless the application gives it: the layer of another stage that computes it or passes it in,
  /// or zero for a state.
  std::optional<Guid> source{};

  TENON_API static const OperatorDefinition& Definition();
};
struct Output {
  /// Whether it stays in the engine, for another stage, iteration or run to read.
  bool is_inner = false;

  TENON_API static const OperatorDefinition& Definition();
};

}  // namespace ops

/// A tensor in a graph: a constant, or the output of one layer.
class TENON_API Value {
 public:
  /// Unique in its graph, and small enough to index a table.
  int Id() const { return id_; }
  /// May be empty.
  const std::string& Name() const;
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
  std::shared_ptr<const std::string> name_;
  TensorInfo info_;
  std::optional<Constant> constant_;
  const Layer* producer_ = nullptr;
  /// In the graph's arena, as a layer's lists are.
  std::span<const Layer*> consumers_;
  size_t room_for_consumers_ = 0;
};

/// An operator applied to values.
class TENON_API Layer {
 public:
  explicit Layer(Operator op) : op_(std::move(op)) {}

  /// Unique in its graph, and small enough to index a table.
  int Id() const { return id_; }
  Guid GetGuid() const { return guid_; }
  const std::string& Name() const { return origin_->first.name; }
  const Operator& Op() const { return op_; }
  /// The model's layers that this one came from.
  std::span<const SourceLayer> Sources() const {
    return origin_->all.empty() && origin_->first.guid != Guid{} ? std::span(&origin_->first, 1)
                                                                 : origin_->all;
  }

  /// Null entries are optional inputs that were left out.
  std::span<const Value* const> Inputs() const { return inputs_; }
  std::span<const Value* const> Outputs() const { return outputs_; }
  /// Null if the input was left out.
  const Value* Input(int slot) const {
    return std::cmp_less(slot, inputs_.size()) ? inputs_[static_cast<size_t>(slot)] : nullptr;
  }
  /// Throws if there is no such output.
  const Value* Output(int slot = 0) const {
    if (static_cast<size_t>(slot) >= outputs_.size()) {
      FailOnOutput(slot);
    }
    return outputs_[static_cast<size_t>(slot)];
  }
  /// The encoding that the layer chose for its first output, if it chose one.
  const std::optional<Encoding>& OutputEncoding() const { return output_encoding_; }

 private:
  friend class Graph;

  /// Shared by the layers that one of the model's became, and by their copies.
  struct Origin {
    /// It has the layer's name. With a GUID, it is the only source, unless `all` lists them.
    SourceLayer first{};
    std::vector<SourceLayer> all{};
  };

  [[noreturn]] void FailOnOutput(int slot) const;

  int id_ = 0;
  Guid guid_{};
  std::shared_ptr<const Origin> origin_;
  Operator op_;
  std::span<const Value*> inputs_;
  std::span<const Value*> outputs_;
  std::optional<Encoding> output_encoding_;
};

/// "layer 'conv1' (Convolution)", for messages.
TENON_API std::string ToString(const Layer& layer);

}  // namespace tenon
