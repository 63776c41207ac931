#include <array>
#include <utility>

#include "passes/match.h"
#include "passes/rewrites.h"
#include "tenon/backend/fused_ops.h"
#include "tenon/ops/reshaping.h"

namespace tenon {
namespace {

using match::Expression;

Expression SquareOf(const Expression& a) {
  return Either(Binary(Power, a, 2), a * a);
}

/// `data` over the root of the mean of `squares` plus an epsilon, or times the reciprocal of that.
Expression OverDeviation(const Expression& data, const Expression& squares) {
  using enum ops::UnaryFunction;
  const Expression variance = Reduce(ops::ReduceFunction::Mean, squares) + match::Parameter();
  const Expression root = Unary({Sqrt}, variance);
  const Expression reciprocal =
      Either(Unary({ReciprocalSqrt}, variance), Either(Unary({Reciprocal}, root), 1 / root));
  return Either(data / root, data * reciprocal);
}

/// Whether each form centers the data, and its formula. The second also matches much of the first.
std::array<std::pair<bool, Expression>, 2> SpellNormalizations() {
  const Expression x = match::Variable();
  const Expression mean = Reduce(ops::ReduceFunction::Mean, x);
  const Expression centered = x - mean;
  const Expression squares = Either(SquareOf(centered), Binary(SquaredDifference, x, mean));
  return {{{true, OverDeviation(centered, squares)}, {false, OverDeviation(x, SquareOf(x))}}};
}

}  // namespace

void RecognizeNormalization(Graph& graph, const Layer& layer) {
  const Value* y = layer.Output();
  const int rank = y->Info().shape.Rank();
  if (!layer.Op().Is<ops::Binary>() || y->Info().type != DataType::Float32 || rank < 1) {
    return;
  }
  const auto as_vector = [&](const Value* numbers) {
    return numbers != nullptr ? graph.Add(ops::Reshape{}, {numbers, graph.AddIntegers({-1})})
                              : nullptr;
  };
  for (const auto& [centers, spelling] : match::Spelled<SpellNormalizations>()) {
    if (auto found = Find(spelling, y); found && found->axis == rank - 1) {
      const Value* scales = match::TakeChannelConstant(y, Multiply, found->layers);
      const Value* biases = match::TakeChannelConstant(y, Add, found->layers);
      const ops::Normalize op{.centers = centers, .epsilon = found->parameter};
      graph.BeginRewrite(found->layers);
      graph.ReplaceUses(y, graph.Add(op, {found->variable, as_vector(scales), as_vector(biases)}));
      return;
    }
  }
}

}  // namespace tenon
