#pragma once

#include <filesystem>

#include "formats/model_bytes.h"
#include "graph/graph.h"

namespace tenon::onnx {

/// Whether the bytes are an ONNX model, or the start of one.
bool IsModel(const ModelBytes& model);

/// External data is found from `path`, which is empty for a model in memory.
Graph Read(const ModelBytes& model, const std::filesystem::path& path, const LoadOptions& options);

}  // namespace tenon::onnx
