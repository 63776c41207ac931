// On int16 data LiteRT interpolates some functions between a few hundred points, and strays from
// the true value by up to hundreds of steps. These give its results, from a table of all inputs.
#pragma once

#include "formats/tflite/node.h"

namespace tenon::tflite {

// Each takes input 0, and gives null where the true function is the one to compute.
Term InterpolateInt16(Node& node, ops::UnaryFunction function);
Term SoftmaxInt16(Node& node, float beta);

}  // namespace tenon::tflite
