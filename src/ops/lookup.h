#pragma once

#include <array>
#include <cstdint>

#include "tenon/operator.h"

namespace tenon::ops {

/// Any function from one 8-bit tensor to another. Only `TabulateFunctions` makes one.
struct Lookup {
  /// The bits of the result, by those of the input.
  std::array<uint8_t, 256> table;
  Encoding result;

  static const OperatorDefinition& Definition();
};

}  // namespace tenon::ops
