#pragma once

#include "tenon/operator.h"

namespace tenon::ops {

/// The matrix product by NumPy's rules: leading axes broadcast, and a vector gains and then loses
/// an axis.
///
/// Inputs: a [..., M, K], b [..., K, N], optional bias [N]. A quantized `b` may have a scale for
/// each column of the result. With a quantized `a` the bias is int32, as in `Convolution`.
struct MatMul {
  bool transpose_a = false;  ///< `a` is [..., K, M].
  bool transpose_b = false;  ///< `b` is [..., N, K].

  TENON_FIELDS(transpose_a, transpose_b)
  TENON_API static const OperatorDefinition& Definition();
};

}  // namespace tenon::ops
