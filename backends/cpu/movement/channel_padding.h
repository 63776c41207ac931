#pragma once

#include "cpu/routine.h"

namespace tenon::cpu {

/// Null unless the `Pad` only appends some zeros to each pixel, as a shortcut into a wider layer
/// does.
std::unique_ptr<Routine> PlanChannelPadding(const Request& request);

}  // namespace tenon::cpu
