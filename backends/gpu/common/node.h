// A step's layers as its kernels see them. A layer that has no kernel of its own becomes several
// nodes, with tensors between them that only the step knows.
#pragma once

#include <deque>
#include <functional>
#include <span>
#include <vector>

#include "tenon/backend/fused_ops.h"
#include "tenon/backend/layer.h"

namespace tenon::gpu {

struct Operand {
  /// Dimensions may be unknown.
  TensorInfo info;
  /// Null for a tensor that lowering made.
  const Value* value = nullptr;

  const Constant* GetConstant() const { return value != nullptr ? value->GetConstant() : nullptr; }
};

struct Node {
  Operator op;
  /// Null entries were left out.
  std::vector<const Operand*> inputs;
  std::vector<const Operand*> outputs;
  /// For a product in attention: `ops::Attention::groups_heads`.
  bool groups_heads = false;

  const Operand* Input(size_t slot) const { return slot < inputs.size() ? inputs[slot] : nullptr; }
  const TensorInfo& Data() const { return inputs[0]->info; }
  const TensorInfo& Result() const { return outputs[0]->info; }
};

template <class... Descriptors>
bool IsOneOf(const Node& node) {
  return (node.op.Is<Descriptors>() || ...);
}

/// The steps of attention that no public operator takes in one. A second input is a condition.
struct Adjust {
  enum class Kind { Scale, SoftCap, FillWhere, FillWhereNot, ZeroNan };

  Kind kind;
  float number = 0;

  static const OperatorDefinition& Definition();
};

/// The masks of attention, where they depend on positions or a row may be all masked. The first
/// input is the scores or the weights, and the others are the layer's from `kBias` on.
struct Mask {
  ops::Attention attention;
  /// It zeroes the weights of masked keys, and does not apply the masks to scores.
  bool of_weights = false;

  static const OperatorDefinition& Definition();
};

class NodeList {
 public:
  explicit NodeList(std::span<const Layer* const> layers);
  NodeList(const NodeList&) = delete;
  NodeList& operator=(const NodeList&) = delete;

  /// In the order of execution.
  const std::deque<Node>& Nodes() const { return nodes_; }

 private:
  const Operand* Find(const Value* value);
  const Operand* Add(const Operator& op, std::vector<const Operand*> inputs,
                     bool groups_heads = false);
  const Operand* SwapLastAxes(const Operand* matrices);
  void Lower(Node node);
  void LowerAttention(const Node& node);

  std::deque<Operand> operands_;
  std::deque<Node> nodes_;
};

/// What the node's operator makes of inputs with the types and shapes that `info_of` gives.
TensorInfo Infer(const Node& node, const std::function<TensorInfo(const Operand&)>& info_of);

}  // namespace tenon::gpu
