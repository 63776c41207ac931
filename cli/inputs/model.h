#pragma once

#include "arguments.h"

namespace tenon::cli {

/// The model, with each overridable initializer that an `--input NAME=FILE` names as an input.
Network LoadModel(const Arguments& arguments);

}  // namespace tenon::cli
