#pragma once

#include "tenon/placement.h"

namespace tenon::testing {

/// A device's refusals go to `reference`, which always agrees with itself. So the harness notes
/// what the device took, and the program fails at its end if a kind of layer that must run there
/// never did.
void RecordPlacement(const Placement& placement);

}  // namespace tenon::testing
