#include "formats/tflite/flex_options.h"

// Otherwise its parsing of numbers in strings, which is never reached, needs the compiled library.
#define FLATBUFFERS_LOCALE_INDEPENDENT 0
#include <flatbuffers/flexbuffers.h>

#include <cmath>
#include <limits>
#include <vector>

#include "base/check.h"

namespace tenon::tflite {
namespace {

/// Bounds the verifier's work, which can grow with the square of the size.
constexpr size_t kMaxBytes = size_t{1} << 14;

std::optional<double> AsNumber(const flexbuffers::Reference& value) {
  if (value.IsBool() || value.IsUInt()) {
    return static_cast<double>(value.AsUInt64());
  }
  if (value.IsInt()) {
    return static_cast<double>(value.AsInt64());
  }
  return value.IsFloat() ? std::optional(value.AsDouble()) : std::nullopt;
}

}  // namespace

FlexOptions::FlexOptions(std::span<const std::byte> bytes) {
  Require(bytes.size() <= kMaxBytes, "its options have {} bytes", bytes.size());
  // The copy is aligned, and the zero after it ends any key, which the verifier does not check.
  const auto* start = reinterpret_cast<const uint8_t*>(bytes.data());
  std::vector<uint8_t> copy(start, start + bytes.size());
  copy.push_back(0);
  Require(flexbuffers::VerifyBuffer(copy.data(), bytes.size()) &&
              flexbuffers::GetRoot(copy.data(), bytes.size()).IsMap(),
          "its options are damaged, or are not a FlexBuffers map");
  const flexbuffers::Map map = flexbuffers::GetRoot(copy.data(), bytes.size()).AsMap();
  const flexbuffers::TypedVector keys = map.Keys();
  Require(keys.size() == map.size(), "its options have {} names for {} values", keys.size(),
          map.size());
  for (size_t index = 0; index < keys.size(); ++index) {
    if (const flexbuffers::Reference value = map.Values()[index]; !value.IsNull()) {
      options_[keys[index].AsKey()] = AsNumber(value);
    }
  }
}

double FlexOptions::Number(const std::string& name, std::optional<double> fallback) const {
  const auto found = options_.find(name);
  const std::optional<double> number = found == options_.end() ? fallback : found->second;
  Require(number.has_value(), "the option '{}' is missing, or is not a number", name);
  return *number;
}

float FlexOptions::Float(const std::string& name, std::optional<float> fallback) const {
  return static_cast<float>(Number(name, fallback));
}

int32_t FlexOptions::Integer(const std::string& name, std::optional<int32_t> fallback) const {
  const double number = Number(name, fallback);
  Require(std::abs(number) <= std::numeric_limits<int32_t>::max(),
          "the option '{}' is {}, which is out of range", name, number);
  return static_cast<int32_t>(number);
}

}  // namespace tenon::tflite
