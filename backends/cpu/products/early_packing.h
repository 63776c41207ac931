#pragma once

#include "cpu/routine.h"

namespace tenon::cpu {

/// Plans a layer for stand-in data, which packs its weights. Null as for `EarlyPacker::PackEarly`.
std::unique_ptr<Routine> PlanEarly(const Resources& resources, const Layer& layer);

}  // namespace tenon::cpu
