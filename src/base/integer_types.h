// From a `DataType` to the C++ integer that stores it, and from a real number to such an integer.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>

#include "base/check.h"
#include "tenon/data_type.h"

namespace tenon {

/// Calls `action` with a zero of the C++ type that stores an integer type.
template <class Action>
auto WithIntegerType(DataType type, const Action& action) {
  switch (type) {
    case DataType::Int8:
      return action(int8_t{});
    case DataType::UInt8:
      return action(uint8_t{});
    case DataType::Int16:
      return action(int16_t{});
    case DataType::UInt16:
      return action(uint16_t{});
    case DataType::Int32:
      return action(int32_t{});
    case DataType::UInt32:
      return action(uint32_t{});
    case DataType::Int64:
      return action(int64_t{});
    case DataType::UInt64:
      return action(uint64_t{});
    default:
      Fail(ErrorCode::InvalidArgument, "{} is not an integer type", type);
  }
}

/// Rounds toward zero and saturates, with NaN as 0.
template <class T>
T Saturate(double value) {
  using Limits = std::numeric_limits<T>;
  if (std::isnan(value)) {
    return 0;
  }
  if (value >= static_cast<double>(Limits::max())) {
    return Limits::max();
  }
  return static_cast<T>(std::max(value, static_cast<double>(Limits::min())));
}

}  // namespace tenon
