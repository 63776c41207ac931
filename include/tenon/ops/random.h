#pragma once

#include <optional>

#include "tenon/operator.h"

namespace tenon::ops {

enum class Distribution {
  Uniform,  ///< In [0, 1).
  Normal,   ///< With a mean of 0 and a variance of 1.
};

/// Input: a shape. The result is float32 or float64 random numbers, not fit for cryptography.
struct Random {
  Distribution distribution = Distribution::Uniform;
  DataType type = DataType::Float32;
  /// With a seed every run gives the same numbers, and without one each gives new ones.
  std::optional<int64_t> seed{};

  TENON_API static const OperatorDefinition& Definition();
};

}  // namespace tenon::ops
