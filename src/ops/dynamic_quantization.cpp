#include "ops/dynamic_quantization.h"

#include "base/check.h"
#include "base/interruption.h"

namespace tenon {
namespace {

Shape ShapeOfGroups(ops::DynamicQuantize::Group group, Shape shape) {
  using enum ops::DynamicQuantize::Group;
  if (group == Tensor) {
    return {};
  }
  for (int axis = group == Image ? 1 : std::max(shape.Rank() - 1, 0); axis < shape.Rank(); ++axis) {
    shape[axis] = 1;
  }
  return shape;
}

std::vector<TensorInfo> InferDynamicQuantize(const Operator& op, const Operands& inputs) {
  Require(inputs[0].Type() == DataType::Float32, "it takes float32, not {}", inputs[0].Type());
  const Shape groups = ShapeOfGroups(op.As<ops::DynamicQuantize>().group, inputs[0].GetShape());
  return {{DataType::UInt8, inputs[0].GetShape()},
          {DataType::Float32, groups},
          {DataType::UInt8, groups}};
}

void EvaluateDynamicQuantize(const Operator& op, const Operands& inputs,
                             std::span<const MutableTensorView> outputs) {
  const ops::DynamicQuantize::Rule rule = op.As<ops::DynamicQuantize>().rule;
  const std::span<const float> data = inputs[0].As<float>();
  const std::span<uint8_t> bytes = outputs[0].AsMutable<uint8_t>();
  const std::span<float> scales = outputs[1].AsMutable<float>();
  const std::span<uint8_t> zero_points = outputs[2].AsMutable<uint8_t>();
  const size_t length = data.size() / scales.size();
  WorkMeter meter;
  for (size_t group = 0; group < scales.size(); ++group) {
    float lowest = 0;
    float highest = 0;
    for (const float x : data.subspan(group * length, length)) {
      meter.Count(4);
      lowest = std::isnan(x) ? x : std::min(lowest, x);
      highest = std::max(highest, x);
    }
    const auto [factor, scale, zero_point] = QuantizeRange(rule, lowest, highest);
    scales[group] = scale;
    zero_points[group] = zero_point;
    for (size_t index = group * length; index < (group + 1) * length; ++index) {
      meter.Count(8);
      const bool divides = rule == ops::DynamicQuantize::Rule::Dividing;
      bytes[index] = RoundToByte(divides ? data[index] / factor : data[index] * factor, zero_point);
    }
  }
}

}  // namespace

const OperatorDefinition& ops::DynamicQuantize::Definition() {
  static constexpr OperatorDefinition kDefinition{.name = "DynamicQuantize",
                                                  .infer = InferDynamicQuantize,
                                                  .evaluate = EvaluateDynamicQuantize};
  return kDefinition;
}

}  // namespace tenon
