#pragma once

#include "tenon/operator.h"

namespace tenon::ops {

enum class ReduceFunction { Sum, Mean, Product, Minimum, Maximum };

/// Inputs: data, and optionally the axes to reduce. By default all are.
struct Reduce {
  ReduceFunction function = ReduceFunction::Sum;
  bool keep_axes = false;
  /// An empty list of axes reduces all of them, and not none.
  bool empty_means_all = false;

  TENON_FIELDS(function, keep_axes, empty_means_all)
  TENON_API static const OperatorDefinition& Definition();
};

/// The index of the largest or smallest element along an axis.
struct ArgReduce {
  bool smallest = false;
  int axis = -1;
  bool keep_axis = false;
  /// Of equal elements, choose the last and not the first.
  bool last_of_ties = false;
  DataType type = DataType::Int64;

  TENON_FIELDS(smallest, axis, keep_axis, last_of_ties, type)
  TENON_API static const OperatorDefinition& Definition();
};

/// exp(beta * x) / sum(exp(beta * x)) along an axis, or its logarithm.
struct Softmax {
  int axis = -1;
  float beta = 1;
  bool logarithm = false;

  TENON_FIELDS(axis, beta, logarithm)
  TENON_API static const OperatorDefinition& Definition();
};

}  // namespace tenon::ops
