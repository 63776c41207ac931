#include "tenon/ops/assertion.h"

#include <algorithm>

#include "base/check.h"
#include "base/strided_copy.h"
#include "ops/data_movement.h"

namespace tenon {
namespace {

std::vector<TensorInfo> InferAssert(const Operator& /*op*/, const Operands& inputs) {
  Require(inputs[1].Type() == DataType::Bool, "the condition must be bool, not {}",
          inputs[1].Type());
  return {inputs[0].Info()};
}

void EvaluateAssert(const Operator& op, const Operands& inputs,
                    std::span<const MutableTensorView> outputs) {
  const std::span flags(static_cast<const uint8_t*>(inputs[1].Data()), inputs[1].Info().ByteSize());
  Require(std::ranges::find(flags, 0) == flags.end(), "{}", op.As<ops::Assert>().message);
  CopyDense(outputs[0].MutableData(), inputs[0].Data(), outputs[0].Info().ByteSize());
}

}  // namespace

const OperatorDefinition& ops::Assert::Definition() {
  static constexpr OperatorDefinition kDefinition = DefineMovement(
      {.name = "Assert", .required_inputs = 2, .max_inputs = 2}, InferAssert, EvaluateAssert);
  return kDefinition;
}

}  // namespace tenon
