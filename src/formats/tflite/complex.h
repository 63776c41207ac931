// Inside a graph a complex64 is one uint64, so operators that move elements need no other form.
#pragma once

#include "formats/tflite/node.h"

namespace tenon::tflite {

/// Throws if the operator has a complex input or output, and would take it for an integer.
void RequireComplexUnderstood(const Model& model, const Subgraph& subgraph,
                              const OperatorEntry& entry);

/// CAST to or from complex numbers.
Term CastComplex(Node& node);
Term MultiplyComplex(const Term& a, const Term& b);

}  // namespace tenon::tflite
