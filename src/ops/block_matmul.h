#pragma once

#include "tenon/backend/constant.h"
#include "tenon/ops/matmul.h"

namespace tenon::ops {

/// A `MatMul` of float32 data by a matrix of integer codes, each of which stands for
/// (code - zero point) * scale. Only `FuseQuantization` makes one.
struct BlockMatMul {
  MatMul product;
  /// The number of consecutive codes in a column that share a zero point and a scale.
  int64_t block_size;
  /// Float32 [columns, blocks, 2]: the zero point, and then the scale.
  Constant parameters;

  static const OperatorDefinition& Definition();
};

}  // namespace tenon::ops
