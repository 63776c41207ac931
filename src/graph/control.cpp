// The shape rules of branches and loops. They have no kernels: the runtime runs their bodies.
#include "graph/control.h"

#include <algorithm>

#include "base/check.h"
#include "base/limits.h"
#include "graph/evaluation.h"

namespace tenon {
namespace {

int Nesting(const Graph& graph) {
  int nesting = 0;
  for (const Layer* layer : graph.Layers()) {
    for (const Graph* body : BodiesOf(layer->Op())) {
      nesting = std::max(nesting, 1 + Nesting(*body));
    }
  }
  return nesting;
}

const Graph& CheckedBody(const Network& network) {
  const Graph& body = GraphOf(network);
  RequireSupported(body.States().empty() && body.GetAnnotations().entry_points.empty(),
                   "a body cannot have state or signatures: pass the state in and out");
  RequireSupported(Nesting(body) < kMaxNesting, "bodies are nested more than {} deep", kMaxNesting);
  return body;
}

/// An unknown size is checked in the run.
void RequireOne(const TensorInfo& info, DataType type, std::string_view role) {
  const auto may_be_one = [](int64_t size) { return size == 1 || size == Shape::kUnknown; };
  Require(info.type == type && std::ranges::all_of(info.shape, may_be_one),
          "{} must be one {}, and is {}", role, type, info);
}

void RequireAccepts(const Port& port, const TensorInfo& given) {
  Require(Fits(given, port.info), "the body's input '{}' is {}, and may be given {}", port.name,
          port.info, given);
}

/// The inputs from `first` on go to `ports`.
void RequireArguments(std::span<const Port> ports, const Operands& inputs, int first) {
  for (const Port& port : ports) {
    RequireAccepts(port, inputs[first++].Info());
  }
}

std::vector<TensorInfo> InferIf(const Operator& op, const Operands& inputs) {
  const Graph& first = CheckedBody(op.As<ops::If>().then_branch);
  const Graph& second = CheckedBody(op.As<ops::If>().else_branch);
  const auto split = static_cast<int>(1 + first.InputPorts().size());
  Require(inputs.Count() == split + std::ssize(second.InputPorts()),
          "it has {} inputs after the condition, and its branches take {} and {}",
          inputs.Count() - 1, first.InputPorts().size(), second.InputPorts().size());
  RequireOne(inputs[0].Info(), DataType::Bool, "the condition");
  RequireArguments(first.InputPorts(), inputs, 1);
  RequireArguments(second.InputPorts(), inputs, split);
  Require(first.OutputPorts().size() == second.OutputPorts().size(),
          "its branches have {} and {} outputs", first.OutputPorts().size(),
          second.OutputPorts().size());
  std::vector<TensorInfo> outputs;
  for (size_t slot = 0; slot < first.OutputPorts().size(); ++slot) {
    const TensorInfo& a = first.OutputPorts()[slot].info;
    const TensorInfo& b = second.OutputPorts()[slot].info;
    Require(a.GetEncoding() == b.GetEncoding(),
            "output {} is {} with {} in one branch, and {} with {} in the other", slot, a.type,
            a.quantization, b.type, b.quantization);
    outputs.push_back({a.type, CommonShape(a.shape, b.shape), a.quantization});
  }
  return outputs;
}

TensorInfo Stacked(const TensorInfo& item) {
  RequireSupported(!item.quantization.IsPerAxis(), "{} with {} cannot be stacked", item,
                   item.quantization);
  Shape shape = item.shape.HasRank() ? Shape::OfRank(1) : Shape::Unranked();
  for (const int64_t size : item.shape) {
    shape.Append(size);
  }
  return {item.type, shape, item.quantization};
}

std::vector<TensorInfo> InferLoop(const Operator& op, const Operands& inputs) {
  const Graph& body = CheckedBody(op.As<ops::Loop>().body);
  const int carried = op.As<ops::Loop>().carried;
  const std::span<const Port> takes = body.InputPorts();
  const std::span<const Port> gives = body.OutputPorts();
  Require(inputs.Count() == std::ssize(takes) + 1, "with {} inputs its body must take {}, not {}",
          inputs.Count(), inputs.Count() - 1, takes.size());
  Require(carried >= 0 && carried < std::ssize(takes) && carried < std::ssize(gives),
          "a body with {} inputs and {} outputs cannot carry {} tensors", takes.size(),
          gives.size(), carried);
  RequireOne(inputs[0].Info(), DataType::Int64, "the limit");
  RequireOne(inputs[1].Info(), DataType::Bool, "the condition");
  RequireOne(gives[0].info, DataType::Bool, "the body's condition");
  RequireAccepts(takes[0], {DataType::Int64});
  RequireArguments(takes.subspan(1), inputs, 2);
  std::vector<TensorInfo> outputs;
  for (int slot = 1; slot < std::ssize(gives); ++slot) {
    TensorInfo info = gives[slot].info;
    if (slot <= carried) {
      RequireAccepts(takes[slot], info);
      info.shape = CommonShape(info.shape, inputs[slot + 1].GetShape());
    }
    outputs.push_back(slot <= carried ? info : Stacked(info));
  }
  return outputs;
}

}  // namespace

std::vector<const Graph*> BodiesOf(const Operator& op) {
  if (const auto* branch = op.If<ops::If>()) {
    return {&GraphOf(branch->then_branch), &GraphOf(branch->else_branch)};
  }
  if (const auto* loop = op.If<ops::Loop>()) {
    return {&GraphOf(loop->body)};
  }
  return {};
}

const OperatorDefinition& ops::If::Definition() {
  static constexpr OperatorDefinition kDefinition{
      .name = "If", .max_inputs = OperatorDefinition::kAnyNumber, .infer = InferIf};
  return kDefinition;
}

const OperatorDefinition& ops::Loop::Definition() {
  static constexpr OperatorDefinition kDefinition{.name = "Loop",
                                                  .required_inputs = 2,
                                                  .max_inputs = OperatorDefinition::kAnyNumber,
                                                  .infer = InferLoop};
  return kDefinition;
}

}  // namespace tenon
