#include "base/check.h"
#include "ops/axes.h"
#include "ops/formula.h"
#include "tenon/backend/fused_ops.h"
#include "tenon/ops/elementwise.h"
#include "tenon/ops/reduction.h"

namespace tenon {
namespace {

using enum ops::BinaryFunction;
using Term = Formula::Term;

Term Normalized(Formula& formula, const Operator& op, const Operands& inputs) {
  const auto& normalize = op.As<ops::Normalize>();
  const auto combine = [&](Term a, ops::BinaryFunction function, Term b) {
    return formula.Apply(ops::Binary{function}, {a, b});
  };
  const auto mean = [&](Term term) {
    return formula.Apply(ops::Reduce{ops::ReduceFunction::Mean, true}, {term, formula.Axis(-1)});
  };
  Term x = normalize.centers ? combine(&inputs[0], Subtract, mean(&inputs[0])) : &inputs[0];
  const Term variance =
      combine(mean(combine(x, Multiply, x)), Add, formula.Number(normalize.epsilon));
  x = combine(x, Divide, formula.Apply(ops::Unary{ops::UnaryFunction::Sqrt}, {variance}));
  x = inputs.Has(1) ? combine(x, Multiply, &inputs[1]) : x;
  return inputs.Has(2) ? combine(x, Add, &inputs[2]) : x;
}

std::vector<TensorInfo> InferNormalize(const Operator& /*op*/, const Operands& inputs) {
  const TensorInfo& data = inputs[0].Info();
  Require(data.type == DataType::Float32 && data.shape != Shape(),
          "it takes float32 with an axis at least, not {}", data);
  const int64_t length = data.shape.HasRank() ? data.shape[data.shape.Rank() - 1] : Shape::kUnknown;
  for (const int slot : {1, 2}) {
    if (inputs.Has(slot)) {
      const TensorView& vector = inputs[slot];
      Require(vector.Type() == data.type &&
                  MayBeEqual(ShapeOfRank(vector, 1, "the scales and biases")[0], length),
              "the scales or biases {} do not go with the data {}", vector.Info(), data);
    }
  }
  return {data};
}

}  // namespace

const OperatorDefinition& ops::Normalize::Definition() {
  static constexpr OperatorDefinition kDefinition{.name = "Normalize",
                                                  .max_inputs = 3,
                                                  .infer = InferNormalize,
                                                  .evaluate = Formula::Evaluate<Normalized>};
  return kDefinition;
}

}  // namespace tenon
