#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>

namespace tenon::tflite {

/// The numbers and booleans in a custom operator's options, which are a FlexBuffers map.
class FlexOptions {
 public:
  /// Throws `InvalidArgument` unless the bytes are a whole map.
  explicit FlexOptions(std::span<const std::byte> bytes);

  /// Each throws if the option is not a number, or is missing and has no fallback.
  float Float(const std::string& name, std::optional<float> fallback = std::nullopt) const;
  int32_t Integer(const std::string& name, std::optional<int32_t> fallback = std::nullopt) const;

 private:
  double Number(const std::string& name, std::optional<double> fallback) const;

  /// Empty for an option of another type.
  std::map<std::string, std::optional<double>> options_;
};

}  // namespace tenon::tflite
