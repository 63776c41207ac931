#include "ops/block_matmul.h"

#include <array>

#include "ops/elements.h"

namespace tenon {
namespace {

/// The layer's inputs, with `weights` in place of the codes.
std::array<const TensorView*, 3> WithWeights(const Operands& inputs, const TensorView& weights) {
  return {&inputs[0], &weights, inputs.Has(2) ? &inputs[2] : nullptr};
}

std::vector<TensorInfo> InferBlockMatMul(const Operator& op, const Operands& inputs) {
  const TensorView weights(nullptr, {DataType::Float32, inputs[1].GetShape()});
  return ops::MatMul::Definition().infer(op.As<ops::BlockMatMul>().product,
                                         Operands(WithWeights(inputs, weights)));
}

void EvaluateBlockMatMul(const Operator& op, const Operands& inputs,
                         std::span<const MutableTensorView> outputs) {
  const auto& [product, block_size, constant] = op.As<ops::BlockMatMul>();
  const Tensor parameters = constant.Load();
  const int64_t blocks = parameters.Info().shape[1];
  const Shape& shape = inputs[1].GetShape();
  const ElementReader codes(inputs[1]);
  Tensor weights(TensorInfo{DataType::Float32, shape});
  int64_t index = 0;
  for (float& weight : weights.MutableView().AsMutable<float>()) {
    const int64_t column = product.transpose_b ? index / shape[1] : index % shape[1];
    const int64_t depth = product.transpose_b ? index % shape[1] : index / shape[1];
    const float* pair =
        static_cast<const float*>(parameters.Data()) + 2 * (column * blocks + depth / block_size);
    weight = (static_cast<float>(codes.Stored(index++)) - pair[0]) * pair[1];
  }
  ops::MatMul::Definition().evaluate(product, Operands(WithWeights(inputs, weights.View())),
                                     outputs);
}

int64_t CountBlockMatMul(const Operator& op, const Operands& inputs,
                         std::span<const TensorInfo> outputs) {
  return ops::MatMul::Definition().count_operations(op.As<ops::BlockMatMul>().product, inputs,
                                                    outputs);
}

}  // namespace

const OperatorDefinition& ops::BlockMatMul::Definition() {
  static constexpr OperatorDefinition kDefinition{.name = "BlockMatMul",
                                                  .required_inputs = 2,
                                                  .max_inputs = 3,
                                                  .infer = InferBlockMatMul,
                                                  .evaluate = EvaluateBlockMatMul,
                                                  .count_operations = CountBlockMatMul,
                                                  .is_product = true};
  return kDefinition;
}

}  // namespace tenon
