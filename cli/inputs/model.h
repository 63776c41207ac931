#pragma once

#include "arguments.h"

namespace tenon::cli {

/// The model, with each overridable initializer that an `--input` names as an input.
Network LoadModel(const Arguments& arguments);

}  // namespace tenon::cli
