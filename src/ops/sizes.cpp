#include "ops/sizes.h"

#include "base/check.h"
#include "graph/symbols.h"
#include "ops/data_movement.h"

namespace tenon {
namespace {

std::vector<TensorInfo> InferSizes(const Operator& op, const Operands& /*inputs*/) {
  return {op.As<ops::Sizes>().result};
}

void EvaluateSizes(const Operator& op, const Operands& inputs,
                   std::span<const MutableTensorView> outputs) {
  const auto size_of = [&](Symbol symbol) { return inputs[symbol.tensor].GetShape()[symbol.axis]; };
  Dimensions numbers = op.As<ops::Sizes>().elements;
  for (Dimension& number : numbers) {
    number = number.Substitute(size_of);
    Require(!number.IsUnknown(), "a size overflows, or follows from shapes that do not fit");
    Require(outputs[0].Type() != DataType::Int32 || AsInt32(number) == number,
            "the dimension {} does not fit in an int32", number.Lowest());
  }
  StoreNumbers(numbers, outputs[0]);
}

}  // namespace

const OperatorDefinition& ops::Sizes::Definition() {
  static constexpr OperatorDefinition kDefinition = DefineMovement(
      {.name = "Sizes", .max_inputs = OperatorDefinition::kAnyNumber, .reads_data = false},
      InferSizes, EvaluateSizes);
  return kDefinition;
}

}  // namespace tenon
