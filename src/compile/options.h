#pragma once

#include "tenon/compile_options.h"

namespace tenon {

/// Throws `InvalidArgument` for a value that its row in the table of options does not allow.
void CheckOptions(const CompileOptions& options);

}  // namespace tenon
