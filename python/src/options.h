#pragma once

#include "binding.h"

namespace tenon::python {

/// From the keywords of `tenon.compile`.
CompileOptions ToCompileOptions(const nb::dict& keywords);
/// Adds the outputs that the keyword `extra_outputs` names.
void AddExtraOutputs(Network& network, const nb::dict& keywords);

}  // namespace tenon::python
