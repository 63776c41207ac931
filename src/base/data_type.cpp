#include "tenon/data_type.h"

#include <array>
#include <string_view>

#include "base/check.h"

namespace tenon {
namespace {

enum class Kind { Float, Integer, Boolean };

struct Traits {
  std::string_view name;
  size_t size;
  Kind kind;
};

/// In the order of the enumeration.
constexpr auto kTraits = std::to_array<Traits>({
    {"float32", 4, Kind::Float},         {"float16", 2, Kind::Float},
    {"bfloat16", 2, Kind::Float},        {"float64", 8, Kind::Float},
    {"int8", 1, Kind::Integer},          {"uint8", 1, Kind::Integer},
    {"int16", 2, Kind::Integer},         {"uint16", 2, Kind::Integer},
    {"int32", 4, Kind::Integer},         {"uint32", 4, Kind::Integer},
    {"int64", 8, Kind::Integer},         {"uint64", 8, Kind::Integer},
    {"bool", 1, Kind::Boolean},          {"float8_e4m3fn", 1, Kind::Float},
    {"float8_e4m3fnuz", 1, Kind::Float}, {"float8_e5m2", 1, Kind::Float},
    {"float8_e5m2fnuz", 1, Kind::Float}, {"float8_e8m0fnu", 1, Kind::Float},
    {"float6_e2m3fn", 1, Kind::Float},   {"float6_e3m2fn", 1, Kind::Float},
    {"float4_e2m1fn", 1, Kind::Float},   {"int4", 1, Kind::Integer},
    {"uint4", 1, Kind::Integer},         {"int2", 1, Kind::Integer},
    {"uint2", 1, Kind::Integer},
});

const Traits& TraitsOf(DataType type) {
  const auto index = static_cast<size_t>(type);
  Require(index < kTraits.size(), "{} is not a data type", index);
  return kTraits[index];
}

}  // namespace

size_t SizeOf(DataType type) {
  return TraitsOf(type).size;
}

bool IsFloat(DataType type) {
  return TraitsOf(type).kind == Kind::Float;
}

bool IsInteger(DataType type) {
  return TraitsOf(type).kind == Kind::Integer;
}

std::string ToString(DataType type) {
  return std::string(TraitsOf(type).name);
}

}  // namespace tenon
