#pragma once

#include "tenon/operator.h"

namespace tenon::ops {

enum class CumulativeFunction {
  Product,
  LogSumExp,  ///< log(sum(exp(x))), without overflow. Not for plain integers.
};

/// As `CumulativeSum`, with another function. Inputs: data, and the axis as one integer.
struct CumulativeReduce {
  CumulativeFunction function = CumulativeFunction::Product;
  bool exclusive = false;
  bool reverse = false;

  TENON_FIELDS(function, exclusive, reverse)
  TENON_API static const OperatorDefinition& Definition();
};

}  // namespace tenon::ops
