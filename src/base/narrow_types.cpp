#include "base/narrow_types.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/check.h"

namespace tenon {
namespace {

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

/// Which codes are not numbers.
enum class Specials {
  None,
  /// Infinity and NaN have the largest exponent.
  Ieee,
  /// The largest magnitude is NaN.
  LastIsNan,
  NegativeZeroIsNan,
};

/// A sign, an exponent and a mantissa, with denormals.
struct FloatFormat {
  int exponent_bits;
  int mantissa_bits;
  int bias;
  Specials specials;

  int SignBit() const { return 1 << (exponent_bits + mantissa_bits); }
  int LargestFinite() const {
    const int reserved = specials == Specials::Ieee        ? 1 << mantissa_bits
                         : specials == Specials::LastIsNan ? 1
                                                           : 0;
    return SignBit() - 1 - reserved;
  }
};

FloatFormat FormatOf(DataType type) {
  switch (type) {
    case DataType::Float8E4M3FN:
      return {4, 3, 7, Specials::LastIsNan};
    case DataType::Float8E4M3FNUZ:
      return {4, 3, 8, Specials::NegativeZeroIsNan};
    case DataType::Float8E5M2:
      return {5, 2, 15, Specials::Ieee};
    case DataType::Float8E5M2FNUZ:
      return {5, 2, 16, Specials::NegativeZeroIsNan};
    case DataType::Float6E2M3:
      return {2, 3, 1, Specials::None};
    case DataType::Float6E3M2:
      return {3, 2, 3, Specials::None};
    case DataType::Float4E2M1:
      return {2, 1, 1, Specials::None};
    default:
      Fail(ErrorCode::InvalidArgument, "{} is not a narrow float with a sign", type);
  }
}

double Decode(const FloatFormat& format, int code) {
  const int magnitude = code & (format.SignBit() - 1);
  const double sign = (code & format.SignBit()) != 0 ? -1 : 1;
  const int hidden_bit = 1 << format.mantissa_bits;
  const int exponent = magnitude / hidden_bit;
  const int mantissa = magnitude % hidden_bit;
  if (magnitude > format.LargestFinite()) {
    return std::copysign(mantissa == 0 ? std::numeric_limits<double>::infinity() : kNan, sign);
  }
  if (format.specials == Specials::NegativeZeroIsNan && code == format.SignBit()) {
    return kNan;
  }
  return sign * std::ldexp(exponent == 0 ? mantissa : hidden_bit + mantissa,
                           std::max(exponent, 1) - format.bias - format.mantissa_bits);
}

/// The code of a magnitude, were there no largest exponent. A mantissa that rounds up carries into
/// the exponent.
int RoundMagnitude(const FloatFormat& format, double magnitude) {
  constexpr double kBeyondAll = 0x1p20;
  magnitude = std::min(magnitude, kBeyondAll);
  const int exponent = std::max(magnitude > 0 ? std::ilogb(magnitude) + format.bias : 1, 1);
  const double steps = std::ldexp(magnitude, format.bias + format.mantissa_bits - exponent);
  return ((exponent - 1) << format.mantissa_bits) + static_cast<int>(std::rint(steps));
}

int Encode(const FloatFormat& format, double value, bool saturate) {
  const bool has_negative_zero = format.specials != Specials::NegativeZeroIsNan;
  const int sign = std::signbit(value) ? format.SignBit() : 0;
  const int overflow = has_negative_zero ? sign | (format.LargestFinite() + 1) : format.SignBit();
  if (std::isnan(value)) {
    const int quiet_bit = format.specials == Specials::Ieee ? 1 << (format.mantissa_bits - 1) : 0;
    return format.specials == Specials::None ? 0 : overflow | quiet_bit;
  }
  const int magnitude = RoundMagnitude(format, std::fabs(value));
  if (magnitude > format.LargestFinite()) {
    return saturate || format.specials == Specials::None ? sign | format.LargestFinite() : overflow;
  }
  return magnitude == 0 && !has_negative_zero ? 0 : sign | magnitude;
}

// `Float8E8M0` is an exponent alone, and has neither a sign nor a zero.
constexpr int kPowerBias = 127;
constexpr int kPowerNan = 255;

int EncodePowerOfTwo(const ops::Cast& cast, double value) {
  const double magnitude = std::clamp(std::fabs(value), 0x1p-127, 0x1p127);
  if (std::isnan(value) || (!cast.saturate && magnitude != std::fabs(value))) {
    return kPowerNan;
  }
  const int exponent = std::ilogb(magnitude);
  const double significand = std::ldexp(magnitude, -exponent);
  const bool up = cast.rounding == ops::ExponentRounding::Up
                      ? significand > 1
                      : cast.rounding == ops::ExponentRounding::Nearest && significand >= 1.5;
  return exponent + kPowerBias + (up ? 1 : 0);
}

}  // namespace

IntegerRange RangeOf(DataType type) {
  Require(IsInteger(type) && SizeOf(type) <= 4, "{} is not an integer of up to 32 bits", type);
  const int64_t count = int64_t{1} << BitsOf(type);
  return IsSignedInteger(type) ? IntegerRange{-count / 2, count / 2 - 1}
                               : IntegerRange{0, count - 1};
}

double DecodeNarrow(DataType type, uint8_t code) {
  switch (type) {
    case DataType::Int4:
      return ((code & 15) ^ 8) - 8;
    case DataType::UInt4:
      return code & 15;
    case DataType::Int2:
      return ((code & 3) ^ 2) - 2;
    case DataType::UInt2:
      return code & 3;
    case DataType::Float8E8M0:
      return code == kPowerNan ? kNan : std::ldexp(1.0, code - kPowerBias);
    default:
      return Decode(FormatOf(type), code);
  }
}

uint8_t EncodeNarrowFloat(const ops::Cast& cast, double value) {
  return cast.type == DataType::Float8E8M0 ? EncodePowerOfTwo(cast, value)
                                           : Encode(FormatOf(cast.type), value, cast.saturate);
}

void UnpackBits(const uint8_t* packed, int bits, std::span<uint8_t> codes) {
  size_t index = 0;
  // Whole models' weights take this way.
  for (; bits == 4 && index + 2 <= codes.size(); index += 2, ++packed) {
    const uint8_t pair = *packed;
    codes[index] = pair & 15;
    codes[index + 1] = pair >> 4;
  }
  unsigned pending = 0;
  for (int held = 0; index < codes.size(); ++index, pending >>= bits, held -= bits) {
    if (held < bits) {
      pending |= unsigned{*packed++} << held;
      held += 8;
    }
    codes[index] = pending & ((1U << bits) - 1);
  }
}

}  // namespace tenon
