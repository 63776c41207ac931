#include "ops/dynamic_matmul.h"

#include "ops/formula.h"
#include "tenon/ops/conversion.h"
#include "tenon/ops/elementwise.h"
#include "tenon/ops/matmul.h"
#include "tenon/ops/quantization.h"

namespace tenon {
namespace {

using Term = Formula::Term;

Term ScaledProduct(Formula& formula, const Operator& /*op*/, const Operands& inputs) {
  const Term centered =
      formula.Apply(ops::DequantizeLinear{DataType::Int16},
                    {&inputs[0], nullptr, &inputs[ops::DynamicMatMul::kZeroPoint]});
  const Term sums = formula.Apply(ops::MatMul{}, {centered, &inputs[1]}, Encoding{DataType::Int32});
  const Term scaled = formula.Apply(
      ops::Binary{ops::BinaryFunction::Multiply},
      {formula.Apply(ops::Cast{DataType::Float32}, {sums}), &inputs[ops::DynamicMatMul::kScales]});
  return inputs.Has(2) ? formula.Apply(ops::Binary{}, {scaled, &inputs[2]}) : scaled;
}

int64_t CountDynamicMatMul(const Operator& /*op*/, const Operands& inputs,
                           std::span<const TensorInfo> outputs) {
  return ops::MatMul::Definition().count_operations(ops::MatMul{}, inputs, outputs);
}

}  // namespace

const OperatorDefinition& ops::DynamicMatMul::Definition() {
  static constexpr OperatorDefinition kDefinition{.name = "DynamicMatMul",
                                                  .required_inputs = 2,
                                                  .max_inputs = 5,
                                                  .infer = Formula::Infer<ScaledProduct>,
                                                  .evaluate = Formula::Evaluate<ScaledProduct>,
                                                  .count_operations = CountDynamicMatMul,
                                                  .is_product = true};
  return kDefinition;
}

}  // namespace tenon
