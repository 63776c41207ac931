#pragma once

#include <string_view>

#include "arguments.h"
#include "tenon/network.h"

namespace tenon::cli {

/// Turns an image file's bytes into the size, layout, range and type that `input` takes.
Tensor ImageToInput(std::string_view bytes, const Port& input, const PixelScaling& scaling);

}  // namespace tenon::cli
