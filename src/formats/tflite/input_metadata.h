// The TFLITE_METADATA buffer: a FlatBuffer of its own, which says how to prepare each input.
#pragma once

#include <cstddef>
#include <map>
#include <span>
#include <string>

namespace tenon::tflite {

/// The "input.K." entries of `Network::Metadata`. A model runs without them, so a buffer that is
/// damaged, or that lists another number of inputs, gives none.
std::map<std::string, std::string> InputMetadata(std::span<const std::byte> buffer, size_t subgraph,
                                                 size_t input_count);

}  // namespace tenon::tflite
