#pragma once

#include <string>

#include "tenon/operator.h"

namespace tenon::ops {

/// Inputs: data, and booleans of any shape. The result is the data, provided that all are true;
/// otherwise the run fails with `InvalidArgument` and the message. Empty data always passes.
struct Assert {
  std::string message{};

  TENON_FIELDS(message)
  TENON_API static const OperatorDefinition& Definition();
};

}  // namespace tenon::ops
