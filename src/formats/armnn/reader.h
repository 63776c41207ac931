#pragma once

#include "formats/model_bytes.h"
#include "graph/graph.h"
#include "tenon/network.h"

namespace tenon::armnn {

bool IsModel(const ModelBytes& model);
/// `model` must be aligned to 8 bytes.
Graph Read(const ModelBytes& model, const LoadOptions& options);

}  // namespace tenon::armnn
