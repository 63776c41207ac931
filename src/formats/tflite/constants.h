// A constant tensor's values, however the file packs them: as they are, in 4 or 2 bits, or sparse.
#pragma once

#include "formats/model_bytes.h"
#include "formats/tflite/schema.h"

namespace tenon::tflite {

/// Dense, with at least a byte for each element. A narrow signed integer's sign fills its byte.
Constant DecodeConstant(const ModelBytes& bytes, const TensorEntry& tensor);

}  // namespace tenon::tflite
