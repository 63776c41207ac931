// The checks that many shape rules share.
#pragma once

#include <array>
#include <string_view>

#include "base/check.h"
#include "tenon/tensor.h"

namespace tenon {

/// Looks an enumerator up in a table that follows its enumeration's order.
template <class Entry, size_t kCount, class Enum>
const Entry& EntryFor(const std::array<Entry, kCount>& table, Enum value) {
  const auto index = static_cast<size_t>(value);
  Require(index < kCount, "{} is not one of the operator's functions", static_cast<int>(value));
  return table[index];
}

template <class Enum>
void RequireEnumerator(Enum value, Enum last, std::string_view what) {
  Require(value >= Enum{} && value <= last, "{} is not a valid {}", static_cast<int>(value), what);
}

inline void RequireNumbers(const TensorInfo& info) {
  Require(info.type != DataType::Bool, "it takes numbers, not {}", info);
}

inline void RequireFloats(const TensorInfo& info) {
  Require(IsFloat(info.type), "it takes floats, not {}", info);
}

inline void RequireIndexType(DataType type, std::string_view what) {
  Require(type == DataType::Int32 || type == DataType::Int64, "{} must be int32 or int64, not {}",
          what, type);
}

inline void RequireWholeTensorScale(const TensorInfo& info) {
  RequireSupported(!info.quantization.IsPerAxis(),
                   "{} with {} is not supported; dequantize it first", info, info.quantization);
}

inline void RequireOneEncoding(const TensorInfo& a, const TensorInfo& b) {
  Require(a.GetEncoding() == b.GetEncoding(), "{} with {} does not go with {} with {}", a.type,
          a.quantization, b.type, b.quantization);
}

/// The input's encoding with another shape.
inline TensorInfo WithShape(const TensorInfo& info, const Shape& shape) {
  return {info.type, shape, info.quantization};
}

}  // namespace tenon
