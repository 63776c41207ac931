// The "Image." properties, with which an ONNX model says how to prepare all its images.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "formats/onnx/proto.h"
#include "tenon/network.h"

namespace tenon::onnx {

/// The "input.K." entries of `Network::Metadata`, for each input that could hold such an image.
std::map<std::string, std::string> InputMetadata(const ModelProto& model,
                                                 const std::vector<Port>& inputs);

}  // namespace tenon::onnx
