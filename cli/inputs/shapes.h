// Matches --shape to a model's inputs, and to the names of their dimensions.
#pragma once

#include <string>
#include <vector>

#include "arguments.h"

namespace tenon::cli {

/// Whether `given` fills in `declared`.
bool Accepts(const Shape& declared, const Shape& given);

/// The ports, with the sizes that --shape gives them.
std::vector<Port> ApplyShapes(std::vector<Port> ports, const std::vector<ShapeArgument>& shapes);

/// If only the first dimension is unknown, it is a batch of 1.
Shape WithBatchOfOne(const Shape& shape);

/// The model's name for an axis, or "".
std::string DimensionName(const Port& port, int axis);

/// Tells the user how to give a shape to `port`.
std::string AskForShape(const Port& port);

}  // namespace tenon::cli
