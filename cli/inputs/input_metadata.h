// What a model says about preparing one of its inputs.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "inputs/pixel_scaling.h"

namespace tenon::cli {

/// Each member is empty if the model does not say. docs/formats.md has the values.
struct InputMetadata {
  std::string pixel_format;
  std::string gamma;
  PixelScaling scaling;
  std::optional<int64_t> sample_rate;
};

/// `metadata` is the network's.
InputMetadata MetadataOfInput(const std::map<std::string, std::string>& metadata, size_t index);

}  // namespace tenon::cli
