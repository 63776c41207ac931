// A step's layers as its kernels see them. A layer that has no kernel of its own becomes several
// nodes, with tensors between them that only the step knows.
#pragma once

#include <deque>
#include <span>
#include <vector>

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

  const Operand* Input(size_t slot) const { return slot < inputs.size() ? inputs[slot] : nullptr; }
  const TensorInfo& Data() const { return inputs[0]->info; }
  const TensorInfo& Result() const { return outputs[0]->info; }
};

/// The steps of attention that no public operator takes in one. A second input is a condition.
struct Adjust {
  enum class Kind { Scale, FillWhere, FillWhereNot, ZeroNan };

  Kind kind;
  float number = 0;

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
  const Operand* Add(const Operator& op, std::vector<const Operand*> inputs);
  const Operand* SwapLastAxes(const Operand* matrices);
  void Lower(Node node);
  void LowerAttention(const Node& node);

  std::deque<Operand> operands_;
  std::deque<Node> nodes_;
};

/// What the node's operator makes of inputs with these types and shapes.
TensorInfo Infer(const Node& node, std::span<const TensorInfo> inputs);

}  // namespace tenon::gpu
