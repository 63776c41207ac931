#include "tenon/ops/logic.h"

#include <compare>
#include <cstring>

#include "ops/broadcast.h"
#include "ops/data_movement.h"
#include "ops/elements.h"
#include "ops/run_kernels.h"
#include "ops/strided_walk.h"
#include "ops/validation.h"

namespace tenon {
namespace {

struct RelationEntry {
  std::string_view name;
  bool (*holds)(std::partial_ordering order);
};

/// In the order of the enumeration.
constexpr auto kRelations = std::to_array<RelationEntry>({
    {"Equal", [](std::partial_ordering order) { return std::is_eq(order); }},
    {"NotEqual", [](std::partial_ordering order) { return std::is_neq(order); }},
    {"Less", [](std::partial_ordering order) { return std::is_lt(order); }},
    {"LessOrEqual", [](std::partial_ordering order) { return std::is_lteq(order); }},
    {"Greater", [](std::partial_ordering order) { return std::is_gt(order); }},
    {"GreaterOrEqual", [](std::partial_ordering order) { return std::is_gteq(order); }},
});

StridedWalk BroadcastWalk(const TensorView& input, const Shape& shape) {
  return {shape, BroadcastStrides(input.GetShape(), shape)};
}

std::vector<TensorInfo> InferCompare(const Operator& op, const Operands& inputs) {
  RequireEnumerator(op.As<ops::Compare>().relation, ops::Relation::GreaterOrEqual, "relation");
  const TensorInfo& a = inputs[0].Info();
  const TensorInfo& b = inputs[1].Info();
  Require(a.type == b.type, "its inputs must have one type, not {} and {}", a.type, b.type);
  Require(IsExact(a) == IsExact(b), "one of its inputs is quantized and the other is not");
  return {{DataType::Bool, BroadcastShapes(a.shape, b.shape)}};
}

std::string DescribeCompare(const Operator& op) {
  return std::string(EntryFor(kRelations, op.As<ops::Compare>().relation).name);
}

std::vector<TensorInfo> InferSelect(const Operator& /*op*/, const Operands& inputs) {
  const TensorInfo& a = inputs[1].Info();
  const TensorInfo& b = inputs[2].Info();
  Require(inputs[0].Type() == DataType::Bool, "the condition must be bool, not {}",
          inputs[0].Type());
  RequireOneEncoding(a, b);
  RequireWholeTensorScale(a);
  return {WithShape(a, BroadcastShapes(inputs[0].GetShape(), BroadcastShapes(a.shape, b.shape)))};
}

void EvaluateSelect(const Operator& /*op*/, const Operands& inputs,
                    std::span<const MutableTensorView> outputs) {
  const Shape& shape = outputs[0].GetShape();
  const ElementReader condition(inputs[0]);
  const size_t size = SizeOf(outputs[0].Type());
  std::array walks = {BroadcastWalk(inputs[0], shape), BroadcastWalk(inputs[1], shape),
                      BroadcastWalk(inputs[2], shape)};
  const int64_t count = shape.ElementCount();
  for (int64_t index = 0; index < count; ++index) {
    const int side = condition.Integer(walks[0].Offset()) != 0 ? 1 : 2;
    std::memcpy(MutableElementAddress(outputs[0], index),
                ElementAddress(inputs[side], walks[side].Offset()), size);
    for (StridedWalk& walk : walks) {
      walk.Next();
    }
  }
}

}  // namespace

void ComputeCompare(const Operator& op, const Runs& runs) {
  const auto holds = EntryFor(kRelations, op.As<ops::Compare>().relation).holds;
  if (!runs.a.reader.IsExact()) {
    return runs.Map<double>([=](double a, double b) -> int64_t { return holds(a <=> b) ? 1 : 0; });
  }
  const int64_t flip = runs.a.reader.Type() == DataType::UInt64 ? INT64_MIN : 0;
  runs.Map<int64_t>(
      [=](int64_t a, int64_t b) -> int64_t { return holds((a ^ flip) <=> (b ^ flip)) ? 1 : 0; });
}

const OperatorDefinition& ops::Compare::Definition() {
  static constexpr OperatorDefinition kDefinition{.name = "Compare",
                                                  .required_inputs = 2,
                                                  .max_inputs = 2,
                                                  .infer = InferCompare,
                                                  .evaluate = EvaluateInRuns<ComputeCompare>,
                                                  .describe = DescribeCompare};
  return kDefinition;
}

const OperatorDefinition& ops::Select::Definition() {
  static constexpr OperatorDefinition kDefinition{.name = "Select",
                                                  .required_inputs = 3,
                                                  .max_inputs = 3,
                                                  .infer = InferSelect,
                                                  .evaluate = EvaluateSelect};
  return kDefinition;
}

}  // namespace tenon
