// What `Compile` decided, in the words of `Placement`. Few programs ask, so it is written on
// demand.
#pragma once

#include "compile/backend_set.h"
#include "compile/program.h"
#include "tenon/placement.h"

namespace tenon {

/// All but the layer's back end and workload.
PlacedLayer ReportLayer(const Layer& layer);

Placement ReportPlacement(const Program& program, const BackendSet& backends);

}  // namespace tenon
