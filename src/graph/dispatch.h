// Choosing code by a layer's operator.
#pragma once

#include "tenon/operator.h"

namespace tenon {

template <OperatorDescriptor... Descriptors>
bool IsOneOf(const Operator& op) {
  return (op.Is<Descriptors>() || ...);
}

/// What `visit` makes of the operator's descriptor, if that is one of these, and otherwise empty.
template <class Result, OperatorDescriptor... Descriptors>
Result VisitDescriptor(const Operator& op, const auto& visit) {
  Result result{};
  ((op.Is<Descriptors>() && (result = visit(op.As<Descriptors>()), true)) || ...);
  return result;
}

}  // namespace tenon
