#pragma once

#include "compile/backend_set.h"
#include "compile/stage.h"

namespace tenon {

/// Has the back ends prepare their subgraphs of a placed stage, joins their steps by the cheapest
/// edges, and works out all else that does not depend on the inputs.
void Schedule(Stage& stage, const BackendSet& backends, const TensorHandleFactory& host);

}  // namespace tenon
