#pragma once

#include "formats/model_bytes.h"

namespace tenon::onnx {

/// Fetches all of a model that parsing reads: everything but the raw data, floats and doubles of
/// large tensors. It reports no damage, which the parser finds for itself.
void FetchStructure(const ModelBytes& model);

}  // namespace tenon::onnx
