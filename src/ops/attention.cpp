#include "ops/formula.h"
#include "tenon/backend/fused_ops.h"
#include "tenon/ops/elementwise.h"
#include "tenon/ops/logic.h"
#include "tenon/ops/matmul.h"
#include "tenon/ops/movement.h"
#include "tenon/ops/reduction.h"

namespace tenon {
namespace {

using Term = Formula::Term;

Term Attend(Formula& formula, const Operator& op, const Operands& inputs) {
  const auto& attention = op.As<ops::Attention>();
  const auto ordered = [&](Term term, const std::vector<int>& order) {
    return formula.Apply(ops::Transpose{order}, {term});
  };
  const auto scaled_if = [&](bool is_scaled, Term term) {
    const ops::Binary multiply{ops::BinaryFunction::Multiply};
    return is_scaled ? formula.Apply(multiply, {term, formula.Number(attention.scale)}) : term;
  };
  const Term queries =
      scaled_if(attention.ScalesQueries(), ordered(&inputs[0], attention.query_order));
  Term scores =
      scaled_if(!attention.ScalesQueries(),
                formula.Apply(ops::MatMul{}, {queries, ordered(&inputs[1], attention.key_order)}));
  if (inputs.Has(ops::Attention::kCondition)) {
    const Term fill = formula.Number(attention.fill);
    scores = formula.Apply(
        ops::Select{}, {&inputs[ops::Attention::kCondition], attention.fills_where ? fill : scores,
                        attention.fills_where ? scores : fill});
  }
  if (inputs.Has(ops::Attention::kBias)) {
    scores = formula.Apply(ops::Binary{}, {scores, &inputs[ops::Attention::kBias]});
  }
  Term weights = formula.Apply(ops::Softmax{}, {scores});
  if (attention.zeroes_nan) {
    const Term is_nan = formula.Apply(ops::Compare{ops::Relation::NotEqual}, {weights, weights});
    weights = formula.Apply(ops::Select{}, {is_nan, formula.Number(0), weights});
  }
  return ordered(
      formula.Apply(ops::MatMul{}, {weights, ordered(&inputs[2], attention.value_order)}),
      attention.result_order);
}

int64_t CountAttention(const Operator& op, const Operands& inputs,
                       std::span<const TensorInfo> outputs) {
  const auto& attention = op.As<ops::Attention>();
  const int last = outputs[0].shape.Rank() - 1;
  const int64_t depth = inputs[0].GetShape()[attention.query_order[last]];
  const int64_t keys = inputs[2].GetShape()[attention.value_order[last - 1]];
  const int64_t width = inputs[2].GetShape()[attention.value_order[last]];
  return width == 0 ? 0 : 2 * outputs[0].shape.ElementCount() / width * keys * (depth + width);
}

}  // namespace

const OperatorDefinition& ops::Attention::Definition() {
  static constexpr OperatorDefinition kDefinition{.name = "Attention",
                                                  .required_inputs = 3,
                                                  .max_inputs = 5,
                                                  .infer = Formula::Infer<Attend>,
                                                  .evaluate = Formula::Evaluate<Attend>,
                                                  .count_operations = CountAttention,
                                                  .is_product = true};
  return kDefinition;
}

}  // namespace tenon
