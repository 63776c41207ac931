#pragma once

#include "formats/tflite/schema.h"
#include "graph/graph.h"

namespace tenon::tflite {

/// `main` is one of the model's subgraphs.
std::map<std::string, std::string> MetadataOf(const Model& model, const Subgraph& main);
/// Without its ports.
Signature SignatureOf(const SignatureEntry& entry, const Subgraph& subgraph);

}  // namespace tenon::tflite
