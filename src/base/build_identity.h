#pragma once

#include "base/digest.h"

namespace tenon {

/// Differs between any two builds whose code differs, even within one version.
Digest BuildIdentity();

}  // namespace tenon
