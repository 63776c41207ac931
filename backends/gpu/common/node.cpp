#include "gpu/common/node.h"

#include <algorithm>
#include <numeric>

#include "gpu/common/text.h"
#include "tenon/backend/fused_ops.h"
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

}  // namespace

const OperatorDefinition& Adjust::Definition() {
  static constexpr OperatorDefinition kDefinition{
      .name = "Adjust", .max_inputs = 2, .infer = InferAdjust};
  return kDefinition;
}

TensorInfo Infer(const Node& node, std::span<const TensorInfo> inputs) {
  std::deque<TensorView> views;
  std::vector<const TensorView*> pointers;
  for (const TensorInfo& info : inputs) {
    pointers.push_back(&views.emplace_back(nullptr, info));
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

const Operand* NodeList::Add(const Operator& op, std::vector<const Operand*> inputs) {
  std::vector<TensorInfo> infos;
  infos.reserve(inputs.size());
  for (const Operand* input : inputs) {
    infos.push_back(input->info);
  }
  Node& node = nodes_.emplace_back(Node{op, std::move(inputs), {}});
  return node.outputs.emplace_back(&operands_.emplace_back(Operand{Infer(node, infos)}));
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
  const Operand* queries =
      scaled_if(attention.ScalesQueries(), ordered(node.inputs[0], attention.query_order));
  const Operand* keys = ordered(node.inputs[1], attention.key_order);
  const Operand* values = ordered(node.inputs[2], attention.value_order);
  const Operand* scores =
      scaled_if(!attention.ScalesQueries(), Add(ops::MatMul{}, {queries, keys}));
  if (const Operand* condition = node.Input(ops::Attention::kCondition)) {
    scores = Add(Adjust{attention.fills_where ? FillWhere : FillWhereNot, attention.fill},
                 {scores, condition});
  }
  if (const Operand* bias = node.Input(ops::Attention::kBias)) {
    scores = Add(ops::Binary{}, {scores, bias});
  }
  const Operand* weights = Add(ops::Softmax{}, {scores});
  weights = attention.zeroes_nan ? Add(Adjust{ZeroNan}, {weights}) : weights;
  ordered(Add(ops::MatMul{}, {weights, values}), attention.result_order);
  nodes_.back().outputs = node.outputs;
}

}  // namespace tenon::gpu
