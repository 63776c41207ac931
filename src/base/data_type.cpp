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
    {"float32", 4, Kind::Float},
    {"float16", 2, Kind::Float},
    {"bfloat16", 2, Kind::Float},
    {"float64", 8, Kind::Float},
    {"int8", 1, Kind::Integer},
    {"uint8", 1, Kind::Integer},
    {"int16", 2, Kind::Integer},
    {"uint16", 2, Kind::Integer},
    {"int32", 4, Kind::Integer},
    {"uint32", 4, Kind::Integer},
    {"int64", 8, Kind::Integer},
    {"uint64", 8, Kind::Integer},
    {"bool", 1, Kind::Boolean},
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
