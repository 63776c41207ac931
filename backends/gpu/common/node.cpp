#include "gpu/common/node.h"

#include <algorithm>
#include <numeric>

#include "gpu/common/text.h"
#include "tenon/ops.h"

namespace tenon::gpu {
namespace {

std::vector<TensorInfo> InferAdjust(const Operator& /*op*/, const Operands& inputs) {
  if (!inputs.Has(1)) {
    return {inputs[0].Info()};
  }
  const std::array<const TensorView*, 3> views{&inputs[1], &inputs[0], &inputs[0]};
  return ops::Select::Definition().infer(ops::Select{}, Operands(views));
}

std::vector<TensorInfo> InferMask(const Operator& op, const Operands& inputs) {
  TensorInfo scores = inputs[0].Info();
  for (const int slot : {ops::Attention::kBias, ops::Attention::kCondition}) {
    if (!inputs.Has(slot)) {
      continue;
    }
    Shape shape = inputs[slot].GetShape();
    if (op.As<Mask>().attention.pads_masks && shape.Rank() > 0) {
      shape[shape.Rank() - 1] = 1;
    }
    const TensorView a(nullptr, scores);
    const TensorView b(nullptr, TensorInfo{scores.type, shape});
    scores = ops::Binary::Definition().infer(ops::Binary{}, Operands(std::array{&a, &b})).front();
  }
  return {scores};
}

}  // namespace

const OperatorDefinition& Mask::Definition() {
  static constexpr OperatorDefinition kDefinition{
      .name = "Mask", .max_inputs = ops::Attention::kNewKeys + 1, .infer = InferMask};
  return kDefinition;
}

const OperatorDefinition& Adjust::Definition() {
  static constexpr OperatorDefinition kDefinition{
      .name = "Adjust", .max_inputs = 2, .infer = InferAdjust};
  return kDefinition;
}

TensorInfo Infer(const Node& node, const std::function<TensorInfo(const Operand&)>& info_of) {
  std::deque<TensorView> views;
  std::vector<const TensorView*> pointers;
  for (const Operand* input : node.inputs) {
    TensorInfo info = input != nullptr ? info_of(*input) : TensorInfo();
    if (node.groups_heads && pointers.size() == 1) {
      info.shape[info.shape.Rank() - 3] = 1;
    }
    pointers.push_back(input != nullptr ? &views.emplace_back(nullptr, info) : nullptr);
  }
  return node.op.GetDefinition().infer(node.op, Operands(pointers)).front();
}

NodeList::NodeList(std::span<const Layer* const> layers) {
  for (const Layer* layer : layers) {
    Node node{layer->Op(), {}, {}};
    for (const Value* input : layer->Inputs()) {
      node.inputs.push_back(Find(input));
    }
    for (const Value* output : layer->Outputs()) {
      node.outputs.push_back(Find(output));
    }
    Lower(std::move(node));
  }
}

const Operand* NodeList::Find(const Value* value) {
  if (value == nullptr) {
    return nullptr;
  }
  const auto found = std::ranges::find(operands_, value, &Operand::value);
  return found != operands_.end() ? &*found
                                  : &operands_.emplace_back(Operand{value->Info(), value});
}

const Operand* NodeList::Add(const Operator& op, std::vector<const Operand*> inputs,
                             bool groups_heads) {
  Node& node = nodes_.emplace_back(Node{op, std::move(inputs), {}, groups_heads});
  return node.outputs.emplace_back(&operands_.emplace_back(Operand{Infer(node, &Operand::info)}));
}

const Operand* NodeList::SwapLastAxes(const Operand* matrices) {
  const Shape& shape = matrices->info.shape;
  RefuseUnless(shape.HasRank(), "the rank of an operand is unknown");
  if (shape.Rank() < 2) {
    return matrices;
  }
  std::vector<int> order(shape.Rank());
  std::iota(order.begin(), order.end(), 0);
  std::swap(order[shape.Rank() - 1], order[shape.Rank() - 2]);
  return Add(ops::Transpose{order}, {matrices});
}

void NodeList::Lower(Node node) {
  if (node.op.Is<ops::Attention>()) {
    return LowerAttention(node);
  }
  if (const auto* given = node.op.If<ops::MatMul>()) {
    // A constant matrix is transposed as it is packed.
    const Operand& b = *node.inputs[1];
    const ops::MatMul left{.transpose_b = given->transpose_b && b.GetConstant() != nullptr &&
                                          b.info.shape.Rank() == 2};
    node.inputs[0] = given->transpose_a ? SwapLastAxes(node.inputs[0]) : node.inputs[0];
    node.inputs[1] = given->transpose_b && !left.transpose_b ? SwapLastAxes(&b) : &b;
    node.op = left;
  }
  nodes_.push_back(std::move(node));
}

void NodeList::LowerAttention(const Node& node) {
  using enum Adjust::Kind;
  const auto& attention = node.op.As<ops::Attention>();
  const auto ordered = [&](const Operand* operand, const std::vector<int>& order) {
    return std::ranges::is_sorted(order) ? operand : Add(ops::Transpose{order}, {operand});
  };
  const auto scaled_if = [&](bool is_scaled, const Operand* operand) {
    return is_scaled ? Add(Adjust{Scale, attention.scale}, {operand}) : operand;
  };
  const auto multiply = [&](const Operand* a, const Operand* b) {
    RefuseUnless(a->info.shape.HasRank() && b->info.shape.HasRank(), "a rank is unknown");
    return Add(ops::MatMul{}, {a, b}, attention.groups_heads);
  };
  const auto masked = [&](const Operand* operand, bool of_weights) {
    std::vector<const Operand*> inputs = node.inputs;
    inputs[0] = operand;
    inputs[1] = inputs[2] = nullptr;
    return Add(Mask{attention, of_weights}, inputs);
  };
  const Operand* queries =
      scaled_if(attention.ScalesQueries(), ordered(node.inputs[0], attention.query_order));
  const Operand* keys = ordered(node.inputs[1], attention.key_order);
  const Operand* values = ordered(node.inputs[2], attention.value_order);
  const Operand* scores = scaled_if(!attention.ScalesQueries(), multiply(queries, keys));
  scores = attention.soft_cap != 0 ? Add(Adjust{SoftCap, attention.soft_cap}, {scores}) : scores;
  const bool may_hide_all = attention.zeroes_masked || attention.pads_masks ||
                            node.Input(ops::Attention::kLengths) != nullptr ||
                            node.Input(ops::Attention::kNewKeys) != nullptr;
  if (may_hide_all || attention.is_causal) {
    scores = masked(scores, false);
  } else {
    // These join the product's kernel.
    if (const Operand* condition = node.Input(ops::Attention::kCondition)) {
      scores = Add(Adjust{attention.fills_where ? FillWhere : FillWhereNot, attention.fill},
                   {scores, condition});
    }
    if (const Operand* bias = node.Input(ops::Attention::kBias)) {
      scores = Add(ops::Binary{}, {scores, bias});
    }
  }
  const Operand* weights = Add(ops::Softmax{}, {scores});
  weights = attention.zeroes_nan ? Add(Adjust{ZeroNan}, {weights}) : weights;
  weights = may_hide_all ? masked(weights, true) : weights;
  ordered(multiply(weights, values), attention.result_order);
  nodes_.back().outputs = node.outputs;
}

}  // namespace tenon::gpu
