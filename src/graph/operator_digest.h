#pragma once

#include <optional>

#include "base/digest.h"
#include "tenon/operator.h"

namespace tenon {

/// With the inputs and the results' infos, it decides the results. There is none for an
/// application's operator, whose kernel may change while Tenon stays the same.
std::optional<Digest> DigestOf(const Operator& op);

}  // namespace tenon
