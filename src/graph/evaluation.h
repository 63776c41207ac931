// Applying an operator's definition: the one way to its shape rule and its reference kernel.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "tenon/operator.h"

namespace tenon {

/// Throws unless the shape is within the limits, and the quantization suits it and the type.
void CheckInfo(const TensorInfo& info);

/// Whether `shape` agrees with all that `pattern` knows.
bool Fits(const Shape& shape, const Shape& pattern);
/// The same, with one encoding.
bool Fits(const TensorInfo& info, const TensorInfo& pattern);
/// All that two shapes are known to have in common, so that both fit it.
Shape CommonShape(const Shape& a, const Shape& b);

inline bool IsShapeOperand(const Operator& op, int slot) {
  return slot < 32 && ((op.GetDefinition().shape_operands >> slot) & 1U) != 0;
}

/// Checks the number of inputs, runs the shape rule, and gives the first output its `encoding`.
std::vector<TensorInfo> InferOutputs(const Operator& op, const Operands& inputs,
                                     const std::optional<Encoding>& encoding);

/// Infers the outputs, allocates them and runs the reference kernel. An empty entry in `inputs` is
/// an optional input left out.
std::vector<Tensor> Evaluate(const Operator& op, std::span<const std::optional<Tensor>> inputs,
                             const std::optional<Encoding>& encoding = std::nullopt);
std::vector<Tensor> Evaluate(const Operator& op, const Operands& inputs,
                             const std::optional<Encoding>& encoding = std::nullopt);
/// For a caller that has inferred the outputs.
std::vector<Tensor> EvaluateAs(const Operator& op, const Operands& inputs,
                               std::vector<TensorInfo> infos);

}  // namespace tenon
