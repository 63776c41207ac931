#include "tenon/data_type.h"

#include <algorithm>
#include <array>

#include "base/check.h"

namespace tenon {
namespace {

enum class Kind { Float, Signed, Unsigned, Boolean };

struct Traits {
  DataType type;
  std::string_view name;
  Kind kind;
  int bits;
};

constexpr auto kTraits = std::to_array<Traits>({
    {DataType::Float32, "float32", Kind::Float, 32},
    {DataType::Float16, "float16", Kind::Float, 16},
    {DataType::BFloat16, "bfloat16", Kind::Float, 16},
    {DataType::Float64, "float64", Kind::Float, 64},
    {DataType::Int8, "int8", Kind::Signed, 8},
    {DataType::UInt8, "uint8", Kind::Unsigned, 8},
    {DataType::Int16, "int16", Kind::Signed, 16},
    {DataType::UInt16, "uint16", Kind::Unsigned, 16},
    {DataType::Int32, "int32", Kind::Signed, 32},
    {DataType::UInt32, "uint32", Kind::Unsigned, 32},
    {DataType::Int64, "int64", Kind::Signed, 64},
    {DataType::UInt64, "uint64", Kind::Unsigned, 64},
    {DataType::Bool, "bool", Kind::Boolean, 8},
    {DataType::Float8E4M3FN, "float8_e4m3fn", Kind::Float, 8},
    {DataType::Float8E4M3FNUZ, "float8_e4m3fnuz", Kind::Float, 8},
    {DataType::Float8E5M2, "float8_e5m2", Kind::Float, 8},
    {DataType::Float8E5M2FNUZ, "float8_e5m2fnuz", Kind::Float, 8},
    {DataType::Float8E8M0, "float8_e8m0fnu", Kind::Float, 8},
    {DataType::Float6E2M3, "float6_e2m3fn", Kind::Float, 6},
    {DataType::Float6E3M2, "float6_e3m2fn", Kind::Float, 6},
    {DataType::Float4E2M1, "float4_e2m1fn", Kind::Float, 4},
    {DataType::Int4, "int4", Kind::Signed, 4},
    {DataType::UInt4, "uint4", Kind::Unsigned, 4},
    {DataType::Int2, "int2", Kind::Signed, 2},
    {DataType::UInt2, "uint2", Kind::Unsigned, 2},
});
static_assert(std::ranges::all_of(kTraits, [](const Traits& row) {
  return &row == &kTraits[static_cast<size_t>(row.type)];
}));

const Traits& TraitsOf(DataType type) {
  const auto index = static_cast<size_t>(type);
  Require(index < kTraits.size(), "{} is not a data type", index);
  return kTraits[index];
}

}  // namespace

size_t SizeOf(DataType type) {
  return static_cast<size_t>(TraitsOf(type).bits + 7) / 8;
}

int BitsOf(DataType type) {
  return TraitsOf(type).bits;
}

bool IsFloat(DataType type) {
  return TraitsOf(type).kind == Kind::Float;
}

bool IsInteger(DataType type) {
  const Kind kind = TraitsOf(type).kind;
  return kind == Kind::Signed || kind == Kind::Unsigned;
}

bool IsSignedInteger(DataType type) {
  return TraitsOf(type).kind == Kind::Signed;
}

bool IsNarrow(DataType type) {
  const Traits& traits = TraitsOf(type);
  return traits.kind == Kind::Float ? traits.bits <= 8 : traits.bits < 8;
}

std::string ToString(DataType type) {
  return std::string(TraitsOf(type).name);
}

std::optional<DataType> FindDataType(std::string_view name) {
  const auto found = std::ranges::find(kTraits, name, &Traits::name);
  return found != kTraits.end() ? std::optional(found->type) : std::nullopt;
}

}  // namespace tenon
