// The floats of eight bits or fewer and the integers of fewer than eight. An element is in the low
// bits of a byte of its own; model files pack them.
#pragma once

#include <cstdint>
#include <span>

#include "tenon/data_type.h"
#include "tenon/ops/conversion.h"

namespace tenon {

struct IntegerRange {
  int64_t lowest;
  int64_t highest;
};

/// For an integer type of up to 32 bits.
IntegerRange RangeOf(DataType type);

/// The value of an element of any narrow type.
double DecodeNarrow(DataType type, uint8_t code);

/// The nearest element of `cast.type`, a narrow float, as `ops::Cast` describes. A type that has no
/// NaN stores one as zero.
uint8_t EncodeNarrowFloat(const ops::Cast& cast, double value);

/// Reads codes of up to eight bits, which fill each byte from its low end and may span two.
void UnpackBits(const uint8_t* packed, int bits, std::span<uint8_t> codes);

}  // namespace tenon
