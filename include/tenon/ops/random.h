#pragma once

#include <optional>

#include "tenon/operator.h"

namespace tenon::ops {

enum class Distribution {
  Uniform,  ///< In [0, 1).
  Normal,   ///< With a mean of 0 and a variance of 1.
};

/// Inputs: a shape, and optionally a position. The result is float32 or float64 random numbers, not
/// fit for cryptography.
///
/// The position is an int64 vector that picks one of a seed's sequences. By default it is the
/// number of the context's run, and then the iteration of each loop around the layer.
struct Random {
  Distribution distribution = Distribution::Uniform;
  DataType type = DataType::Float32;
  /// With a seed, the numbers are the same in each context's first run, in its second, and so on.
  std::optional<int64_t> seed{};

  TENON_FIELDS(distribution, type, seed)
  TENON_API static const OperatorDefinition& Definition();
};

}  // namespace tenon::ops
