// Values that are written on the command line: "16000", "true", "1,2,3" or "[[1,2],[3,4]]".
#pragma once

#include <string_view>

#include "tenon/network.h"

namespace tenon::cli {

/// Whether the text starts as a literal does: with '[', or with a number or a boolean up to a
/// comma.
bool IsLiteral(std::string_view text);

/// The values in the port's type. They gain first axes of size 1 if the port has more axes.
Tensor LiteralToTensor(std::string_view text, const Port& port);

}  // namespace tenon::cli
