#pragma once

#include "tenon/operator.h"

namespace tenon::ops {

/// How a number becomes a power of two. `Nearest` takes the larger one at a tie.
enum class ExponentRounding : uint8_t { Up, Down, Nearest };

/// Converts stored values and drops any quantization. Floats become integers by rounding toward
/// zero and saturating, with NaN as 0; integers wrap. As in ml_dtypes, a float that does not fit
/// in an integer of fewer than 8 bits becomes 0.
struct Cast {
  DataType type = DataType::Float32;
  /// For the 8-bit floats: a number out of range becomes the nearest one in range, and not infinity
  /// or NaN. Narrower floats have neither, and always saturate.
  bool saturate = true;
  /// For `Float8E8M0`. Other floats round to nearest, with ties to even.
  ExponentRounding rounding = ExponentRounding::Up;

  TENON_FIELDS(type, saturate, rounding)
  TENON_API static const OperatorDefinition& Definition();
};

/// Stores a float or quantized tensor's real numbers in a quantized encoding, as
/// clamp(rint(x / scale) + zero_point).
struct Quantize {
  Encoding encoding{};

  TENON_FIELDS(encoding)
  TENON_API static const OperatorDefinition& Definition();
};

/// The real numbers that a quantized tensor stands for.
struct Dequantize {
  DataType type = DataType::Float32;

  TENON_FIELDS(type)
  TENON_API static const OperatorDefinition& Definition();
};

/// The same bytes in another encoding of the same width: it attaches or removes a quantization.
struct Reinterpret {
  Encoding encoding{};

  TENON_FIELDS(encoding)
  TENON_API static const OperatorDefinition& Definition();
};

}  // namespace tenon::ops
