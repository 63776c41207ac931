#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>

#include "tenon/export.h"

namespace tenon {

/// How one element is stored. A `Bool` is one byte, and any value but zero is true.
///
/// The narrow types take one byte for each element, as in Python's ml_dtypes. The value is in
/// the low bits; the others are ignored when read, so an `Int4` of -1 may be 0x0F or 0xFF.
enum class DataType : uint8_t {
  Float32,
  Float16,
  BFloat16,
  Float64,
  Int8,
  UInt8,
  Int16,
  UInt16,
  Int32,
  UInt32,
  Int64,
  UInt64,
  Bool,
  Float8E4M3FN,
  Float8E4M3FNUZ,
  Float8E5M2,
  Float8E5M2FNUZ,
  Float8E8M0,
  Float6E2M3,
  Float6E3M2,
  Float4E2M1,
  Int4,
  UInt4,
  Int2,
  UInt2,
};

/// Bytes in one element.
TENON_API size_t SizeOf(DataType type);
/// The bits that hold an element's value.
TENON_API int BitsOf(DataType type);
TENON_API bool IsFloat(DataType type);
TENON_API bool IsInteger(DataType type);
TENON_API bool IsSignedInteger(DataType type);
/// The floats of 8 bits or fewer, and the integers of fewer than 8.
TENON_API bool IsNarrow(DataType type);
/// The name that NumPy or ml_dtypes uses: "float32", "uint8", "float8_e4m3fn".
TENON_API std::string ToString(DataType type);
/// The type that has this name.
TENON_API std::optional<DataType> FindDataType(std::string_view name);

/// The data type that the C++ type `T` stores.
template <class T>
  requires(std::is_arithmetic_v<T> && sizeof(T) <= 8)
constexpr DataType DataTypeOf() {
  if constexpr (std::is_same_v<std::remove_cv_t<T>, bool>) {
    return DataType::Bool;
  } else if constexpr (std::is_floating_point_v<T>) {
    return sizeof(T) == 4 ? DataType::Float32 : DataType::Float64;
  } else if constexpr (sizeof(T) == 1) {
    return std::is_signed_v<T> ? DataType::Int8 : DataType::UInt8;
  } else if constexpr (sizeof(T) == 2) {
    return std::is_signed_v<T> ? DataType::Int16 : DataType::UInt16;
  } else if constexpr (sizeof(T) == 4) {
    return std::is_signed_v<T> ? DataType::Int32 : DataType::UInt32;
  } else {
    return std::is_signed_v<T> ? DataType::Int64 : DataType::UInt64;
  }
}

}  // namespace tenon
