#pragma once

#include <string_view>

#include "formats/model_bytes.h"
#include "graph/graph.h"
#include "tenon/network.h"

namespace tenon::armnn {

bool IsModel(std::string_view contents);
Graph Read(const ModelBytes& model, const LoadOptions& options);

}  // namespace tenon::armnn
