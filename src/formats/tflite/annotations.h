#pragma once

#include "formats/tflite/schema.h"
#include "graph/graph.h"

namespace tenon::tflite {

/// The metadata and the signatures of a model whose main subgraph has been read.
Annotations AnnotationsOf(const Model& model);

}  // namespace tenon::tflite
