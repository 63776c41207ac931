#pragma once

#include <string_view>

#include "inputs/input_budget.h"
#include "inputs/input_metadata.h"
#include "tenon/network.h"

namespace tenon::cli {

/// Turns an image file's bytes into the size, layout, colours, range and type that `input` takes.
/// `scaling` is the user's.
Tensor ImageToInput(std::string_view bytes, const Port& input, const InputMetadata& metadata,
                    PixelScaling scaling, InputBudget& budget);

}  // namespace tenon::cli
