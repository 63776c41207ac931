#include <algorithm>

#include "ops/axes.h"
#include "ops/broadcast.h"
#include "ops/products.h"
#include "ops/strided_walk.h"
#include "ops/validation.h"
#include "tenon/backend/geometry.h"

namespace tenon {
namespace {

Shape LeadingAxes(const Shape& shape) {
  return Shape(std::span(shape.begin(), std::max(shape.Rank() - 2, 0)));
}

std::vector<TensorInfo> InferMatMul(const Operator& op, const Operands& inputs) {
  const auto& matmul = op.As<ops::MatMul>();
  const Shape& a = inputs[0].GetShape();
  const Shape& b = inputs[1].GetShape();
  if (!a.HasRank() || !b.HasRank()) {
    CheckProductOperands(inputs, ColumnAxis(matmul, b), Shape::kUnknown);
    return {WithShape(inputs[0].Info(), Shape::Unranked())};
  }
  const MatMulGeometry geometry = ResolveMatMul(matmul, a, b);
  CheckProductOperands(inputs, ColumnAxis(matmul, b), geometry.columns);
  Shape shape = geometry.batch;
  if (a.Rank() > 1) {
    shape.Append(geometry.rows);
  }
  if (b.Rank() > 1) {
    shape.Append(geometry.columns);
  }
  return {WithShape(inputs[0].Info(), shape)};
}

void EvaluateMatMul(const Operator& op, const Operands& inputs,
                    std::span<const MutableTensorView> outputs) {
  const auto& matmul = op.As<ops::MatMul>();
  const auto [a_batch, b_batch, batch, rows, depth, columns] =
      ResolveMatMul(matmul, inputs[0].GetShape(), inputs[1].GetShape());
  StridedWalk a_matrix(batch, BroadcastStrides(a_batch, batch));
  StridedWalk b_matrix(batch, BroadcastStrides(b_batch, batch));
  ProductSum sum(inputs, outputs[0]);
  int64_t index = 0;
  for (int64_t left = batch.ElementCount(); left > 0; --left, a_matrix.Next(), b_matrix.Next()) {
    const int64_t a_first = a_matrix.Offset() * rows * depth;
    const int64_t b_first = b_matrix.Offset() * depth * columns;
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t column = 0; column < columns; ++column) {
        using Run = ProductSum::Run;
        sum.Begin(column);
        sum.Add(matmul.transpose_a ? Run{a_first + row, rows} : Run{a_first + row * depth},
                matmul.transpose_b ? Run{b_first + column * depth} : Run{b_first + column, columns},
                depth);
        sum.Store(index++);
      }
    }
  }
}

int64_t CountMatMul(const Operator& op, const Operands& inputs,
                    std::span<const TensorInfo> outputs) {
  return CountProductOperations(
      outputs[0],
      ResolveMatMul(op.As<ops::MatMul>(), inputs[0].GetShape(), inputs[1].GetShape()).depth);
}

}  // namespace

int ColumnAxis(const ops::MatMul& matmul, const Shape& b) {
  return b.Rank() < 2 ? -1 : b.Rank() - (matmul.transpose_b ? 2 : 1);
}

MatMulGeometry ResolveMatMul(const ops::MatMul& matmul, const Shape& a, const Shape& b) {
  Require(a.Rank() >= 1 && b.Rank() >= 1, "it takes vectors or matrices, not {} and {}", a, b);
  const int64_t a_depth = a[a.Rank() - (a.Rank() > 1 && matmul.transpose_a ? 2 : 1)];
  const int64_t b_depth = b[b.Rank() - (b.Rank() > 1 && !matmul.transpose_b ? 2 : 1)];
  Require(MayBeEqual(a_depth, b_depth), "{} and {} cannot be multiplied: {} columns meet {} rows",
          a, b, a_depth, b_depth);
  return {.a_batch = LeadingAxes(a),
          .b_batch = LeadingAxes(b),
          .batch = BroadcastShapes(LeadingAxes(a), LeadingAxes(b)),
          .rows = a.Rank() > 1 ? a[a.Rank() - (matmul.transpose_a ? 1 : 2)] : 1,
          .depth = std::max(a_depth, b_depth),
          .columns = b.Rank() > 1 ? b[ColumnAxis(matmul, b)] : 1};
}

const OperatorDefinition& ops::MatMul::Definition() {
  static constexpr OperatorDefinition kDefinition{.name = "MatMul",
                                                  .required_inputs = 2,
                                                  .max_inputs = 3,
                                                  .can_requantize = true,
                                                  .infer = InferMatMul,
                                                  .evaluate = EvaluateMatMul,
                                                  .count_operations = CountMatMul,
                                                  .is_product = true};
  return kDefinition;
}

}  // namespace tenon
