#pragma once

#include "formats/onnx/tensors.h"

namespace tenon::onnx {

/// The dense tensor, with zeros wherever the sparse one lists no value.
Constant ReadSparse(TensorStore& tensors, const SparseTensorProto& sparse);

}  // namespace tenon::onnx
