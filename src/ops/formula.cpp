#include "ops/formula.h"

#include "base/strided_copy.h"
#include "graph/evaluation.h"

namespace tenon {

Formula::Term Formula::Apply(const Operator& op, std::initializer_list<Term> inputs,
                             const std::optional<Encoding>& encoding) {
  const Operands operands(std::span(inputs.begin(), inputs.size()));
  return has_values_ ? &tensors_.emplace_back(tenon::Evaluate(op, operands, encoding)[0]).View()
                     : &views_.emplace_back(nullptr, InferOutputs(op, operands, encoding)[0]);
}

Formula::Term Formula::Number(float number) {
  return &tensors_.emplace_back(TensorView(&number, Shape())).View();
}

Formula::Term Formula::Axis(int64_t axis) {
  return &tensors_.emplace_back(TensorView(&axis, {1})).View();
}

void Formula::Store(const TensorView& result, const MutableTensorView& output) {
  CopyDense(output.MutableData(), result.Data(), result.Info().ByteSize());
}

}  // namespace tenon
