// Weights that a file stores in fewer bits than the numbers that they meet.
#pragma once

#include "formats/tflite/node.h"

namespace tenon::tflite {

/// The input in whole bytes: an integer of 4 or 2 bits becomes an int8 or uint8.
Term WidenedInput(Node& node, int slot);

/// The real numbers of an input, as the float `type`. With `rows`, only those of its first axis:
/// the rest of a large table is then never expanded.
Term RealInput(Node& node, int slot, DataType type, const Term& rows = nullptr);

/// Whether the input is uint8 with zero points of 0. Under float data those are signed bytes, as
/// early converters had no int8.
bool HoldsSignedBytes(Node& node, int slot);

/// `WidenedInput`, as int8 if it `HoldsSignedBytes`.
Term SignedInput(Node& node, int slot);

}  // namespace tenon::tflite
