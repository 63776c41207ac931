#include "graph/constant_propagation.h"

#include <algorithm>

#include "graph/constant_views.h"
#include "graph/evaluation.h"

namespace tenon {
namespace {

/// A layer that reads and writes no more than this is computed at once.
constexpr size_t kImmediateBytes = size_t{16} << 10;
/// Bounds the work, and the depth of recursion, in loading one constant.
constexpr int kMaxRecipeCost = 24;
/// A layer that makes its inputs this much larger (an expanded scalar) runs in the arena instead.
constexpr size_t kMaxGrowthFactor = 16;
constexpr size_t kAlwaysFoldedBytes = size_t{4} << 20;
/// Nor may a chain of layers grow a constant step by step past this.
constexpr size_t kMaxGrownBytes = size_t{4} << 30;

/// One layer over constants.
struct Recipe {
  Operator op;
  std::vector<std::optional<Constant>> inputs;
  std::optional<Encoding> encoding;

  std::vector<Tensor> Run() const {
    std::vector<std::optional<Tensor>> tensors;
    tensors.reserve(inputs.size());
    for (const std::optional<Constant>& input : inputs) {
      tensors.push_back(input ? std::optional(input->Load()) : std::nullopt);
    }
    return Evaluate(op, tensors, encoding);
  }
};

std::vector<Constant> ToConstants(const std::vector<Tensor>& tensors) {
  return {tensors.begin(), tensors.end()};
}

Constant Reshaped(const Constant& source, const TensorInfo& info) {
  if (source.Cost() == 0 || source.Cost() >= kMaxRecipeCost) {
    return Constant(source.Load().WithInfo(info));
  }
  return Reinterpreted(source, info);
}

std::vector<Constant> Fold(Recipe recipe, std::span<const TensorInfo> outputs) {
  size_t input_bytes = 0;
  int cost = 1;
  for (const std::optional<Constant>& input : recipe.inputs) {
    input_bytes += input ? input->Info().ByteSize() : 0;
    cost += input ? input->Cost() : 0;
  }
  size_t output_bytes = 0;
  for (const TensorInfo& output : outputs) {
    output_bytes += output.ByteSize();
  }
  if (output_bytes >
      std::clamp(kMaxGrowthFactor * input_bytes, kAlwaysFoldedBytes, kMaxGrownBytes)) {
    return {};
  }
  if (input_bytes + output_bytes <= kImmediateBytes || cost > kMaxRecipeCost) {
    return ToConstants(recipe.Run());
  }
  if (const auto* transpose = recipe.op.If<ops::Transpose>()) {
    return {Transposed(*recipe.inputs[0], *transpose, outputs[0])};
  }
  const auto shared = std::make_shared<const Recipe>(std::move(recipe));
  std::vector<Constant> constants;
  constants.reserve(outputs.size());
  for (size_t slot = 0; slot < outputs.size(); ++slot) {
    constants.emplace_back(outputs[slot], [shared, slot] { return shared->Run()[slot]; }, cost);
  }
  return constants;
}

}  // namespace

StaticOperands::StaticOperands(const Operator& op, std::span<const Value* const> inputs) {
  views_.reserve(inputs.size());
  for (const Value* input : inputs) {
    if (input == nullptr) {
      pointers_.push_back(nullptr);
      continue;
    }
    const void* data = nullptr;
    if (input->GetConstant() != nullptr && IsShapeOperand(op, std::ssize(pointers_))) {
      data = loaded_.emplace_back(input->GetConstant()->Load()).Data();
    }
    pointers_.push_back(&views_.emplace_back(data, input->Info()));
  }
}

std::vector<TensorInfo> InferLayer(const Operator& op, std::span<const Value* const> inputs,
                                   const std::optional<Encoding>& encoding) {
  return InferOutputs(op, StaticOperands(op, inputs).Get(), encoding);
}

std::vector<Constant> PropagateConstants(const Operator& op, std::span<const Value* const> inputs,
                                         const std::optional<Encoding>& encoding,
                                         std::span<const TensorInfo> outputs) {
  const OperatorDefinition& definition = op.GetDefinition();
  const auto is_fixed = [&](const Value* input) {
    return input == nullptr || (definition.reads_data ? input->GetConstant() != nullptr
                                                      : input->Info().shape.IsKnown());
  };
  const auto is_known = [](const TensorInfo& info) { return info.shape.IsKnown(); };
  if (definition.is_random) {
    return {};
  }
  if (definition.evaluate == nullptr || inputs.empty() || !std::ranges::all_of(inputs, is_fixed) ||
      !std::ranges::all_of(outputs, is_known)) {
    return {};
  }
  if (!definition.reads_data) {
    return ToConstants(Evaluate(op, StaticOperands(op, inputs).Get(), encoding));
  }
  if (definition.is_reshape) {
    return {Reshaped(*inputs[0]->GetConstant(), outputs[0])};
  }
  Recipe recipe{op, {}, encoding};
  for (const Value* input : inputs) {
    recipe.inputs.push_back(input != nullptr ? std::optional(*input->GetConstant()) : std::nullopt);
  }
  return Fold(std::move(recipe), outputs);
}

}  // namespace tenon
