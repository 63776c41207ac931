#pragma once

#include "cpu/routine.h"

namespace tenon::cpu {

/// As `EarlyPacker::PackEarly`. It plans the layer for the smallest data that suits its weights.
bool PackEarly(const Resources& resources, const Layer& layer);

}  // namespace tenon::cpu
