#include "graph/evaluation.h"

#include <algorithm>

#include "base/check.h"
#include "base/limits.h"
#include "base/narrow_types.h"

namespace tenon {
namespace {

void CheckInputCount(const OperatorDefinition& definition, const Operands& inputs) {
  Require(inputs.Count() <= definition.max_inputs, "it has {} inputs, and takes {} at most",
          inputs.Count(), definition.max_inputs);
  RequireSupported(inputs.Count() <= kMaxLayerOperands, "it has more than {} inputs",
                   kMaxLayerOperands);
  const bool variadic = definition.max_inputs == OperatorDefinition::kAnyNumber;
  const int required = std::max(definition.required_inputs, variadic ? inputs.Count() : 0);
  for (int slot = 0; slot < required; ++slot) {
    Require(inputs.Has(slot), "input {} is missing", slot);
  }
}

void CheckZeroPoints(const TensorInfo& info) {
  if (SizeOf(info.type) >= sizeof(int32_t)) {
    return;
  }
  const IntegerRange range = RangeOf(info.type);
  const auto [lowest, highest] = info.quantization.ZeroPointRange();
  for (const int32_t zero_point : {lowest, highest}) {
    Require(zero_point >= range.lowest && zero_point <= range.highest,
            "the zero point {} is outside the range of {}", zero_point, info.type);
  }
}

void CheckShape(const Shape& shape) {
  int64_t elements = 1;
  for (const int64_t dimension : shape) {
    Require(dimension >= Shape::kUnknown, "the shape {} has a negative dimension", shape);
    Require(!__builtin_mul_overflow(elements, std::max<int64_t>(dimension, 1), &elements),
            "the shape {} has too many elements", shape);
  }
  RequireSupported(elements <= kMaxElements, "the shape {} has too many elements: the limit is {}",
                   shape, kMaxElements);
}

}  // namespace

void CheckInfo(const TensorInfo& info) {
  CheckShape(info.shape);
  const Quantization& quantization = info.quantization;
  if (!quantization) {
    return;
  }
  Require(IsInteger(info.type), "a tensor of {} cannot be quantized", info.type);
  CheckZeroPoints(info);
  if (quantization.IsPerAxis() && info.shape.HasRank()) {
    const int axis = quantization.Axis();
    const bool fits = axis < info.shape.Rank() && (info.shape[axis] == Shape::kUnknown ||
                                                   info.shape[axis] == quantization.Count());
    Require(fits, "{} do not fit the shape {}", quantization, info.shape);
  }
}

bool Fits(const Shape& shape, const Shape& pattern) {
  return !pattern.HasRank() ||
         (shape.HasRank() && std::ranges::equal(shape, pattern, [](int64_t size, int64_t wanted) {
            return wanted == Shape::kUnknown || size == wanted;
          }));
}

bool Fits(const TensorInfo& info, const TensorInfo& pattern) {
  return info.GetEncoding() == pattern.GetEncoding() && Fits(info.shape, pattern.shape);
}

Shape CommonShape(const Shape& a, const Shape& b) {
  if (!a.HasRank() || !b.HasRank() || a.Rank() != b.Rank()) {
    return Shape::Unranked();
  }
  Shape common = a;
  for (int axis = 0; axis < a.Rank(); ++axis) {
    common[axis] = a[axis] == b[axis] ? a[axis] : Shape::kUnknown;
  }
  return common;
}

std::vector<TensorInfo> InferOutputs(const Operator& op, const Operands& inputs,
                                     const std::optional<Encoding>& encoding) {
  const OperatorDefinition& definition = op.GetDefinition();
  Require(definition.infer != nullptr, "the operator has no shape rule");
  CheckInputCount(definition, inputs);
  std::vector<TensorInfo> outputs = definition.infer(op, inputs);
  Require(!outputs.empty(), "the operator has no outputs");
  if (encoding && *encoding != outputs[0].GetEncoding()) {
    Require(definition.can_requantize, "its output is {} with {}, and cannot be {} with {}",
            outputs[0].type, outputs[0].quantization, encoding->type, encoding->quantization);
    outputs[0].type = encoding->type;
    outputs[0].quantization = encoding->quantization;
  }
  for (const TensorInfo& output : outputs) {
    CheckInfo(output);
  }
  return outputs;
}

std::vector<Tensor> EvaluateAs(const Operator& op, const Operands& inputs,
                               std::vector<TensorInfo> infos) {
  std::vector<Tensor> outputs;
  std::vector<MutableTensorView> views;
  bool any_elements = false;
  for (TensorInfo& info : infos) {
    any_elements = any_elements || info.shape.ElementCount() > 0;
    views.push_back(outputs.emplace_back(std::move(info)).MutableView());
  }
  RequireSupported(op.GetDefinition().evaluate != nullptr, "the operator has no reference kernel");
  if (any_elements) {
    op.GetDefinition().evaluate(op, inputs, views);
  }
  return outputs;
}

std::vector<Tensor> Evaluate(const Operator& op, const Operands& inputs,
                             const std::optional<Encoding>& encoding) {
  return EvaluateAs(op, inputs, InferOutputs(op, inputs, encoding));
}

std::vector<Tensor> Evaluate(const Operator& op, std::span<const std::optional<Tensor>> inputs,
                             const std::optional<Encoding>& encoding) {
  std::vector<const TensorView*> views;
  views.reserve(inputs.size());
  for (const std::optional<Tensor>& input : inputs) {
    views.push_back(input ? &input->View() : nullptr);
  }
  return Evaluate(op, Operands(views), encoding);
}

}  // namespace tenon
