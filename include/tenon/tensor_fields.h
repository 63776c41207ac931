// The fields that C, JSON and Python report of a quantization, a tensor and a port. The structured
// bindings stop the build when one of those structs gains a member.
#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <span>

#include "tenon/fields.h"
#include "tenon/network.h"

namespace tenon {

struct QuantizationFields {
  std::span<const float> scales;
  std::span<const int32_t> zero_points;
  /// None if one scale serves the whole tensor.
  std::optional<int> axis;

  TENON_FIELDS(scales, zero_points, axis)
};

/// The result points into `quantization`.
inline QuantizationFields FieldsOf(const Quantization& quantization) {
  return {quantization.Scales(), quantization.ZeroPoints(),
          quantization.IsPerAxis() ? std::optional(quantization.Axis()) : std::nullopt};
}

void ForEachField(const TensorInfo& info, const auto& visit) {
  const auto& [type, shape, quantization] = info;
  visit("type", type);
  visit("shape", shape);
  visit("quantization", quantization);
}

/// The fields of a port's tensor stand among its own.
void ForEachField(const Port& port, const auto& visit) {
  const auto& [name, info, dimension_names, role] = port;
  visit("name", name);
  ForEachField(info, visit);
  visit("dimension_names", dimension_names);
  visit("role", role);
}

/// What `ForEachField` takes.
template <class T>
concept Reported = HasFields<T> || std::same_as<T, TensorInfo> || std::same_as<T, Port>;

}  // namespace tenon
