#pragma once

#include "tenon/ops/matmul.h"

namespace tenon {

/// A `MatMul` as a batch of [rows, depth] by [depth, columns] products. Any size may be unknown.
struct MatMulGeometry {
  /// Each operand's leading axes, and what they broadcast to.
  Shape a_batch;
  Shape b_batch;
  Shape batch;
  int64_t rows = 1;
  int64_t depth = 1;
  int64_t columns = 1;
};

/// Both shapes must have a rank. A vector is the same whether or not it is transposed.
MatMulGeometry ResolveMatMul(const ops::MatMul& matmul, const Shape& a, const Shape& b);

/// The axis of `b` that becomes the result's last, or -1 if `b` is a vector.
int ColumnAxis(const ops::MatMul& matmul, const Shape& b);

}  // namespace tenon
