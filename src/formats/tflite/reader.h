#pragma once

#include <string_view>

#include "formats/model_bytes.h"
#include "graph/graph.h"

namespace tenon::tflite {

/// Whether the bytes are a TFLite model, or the start of one.
bool IsModel(std::string_view contents);

/// `model` must be aligned to 8 bytes.
Graph Read(const ModelBytes& model, const LoadOptions& options);

}  // namespace tenon::tflite
