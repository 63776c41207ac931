// Seeded random numbers advance with no side effect: each draw is a function of the seed and of its
// position, which is the number of the run and of the iteration of each loop around it.
#pragma once

#include "tenon/network.h"

namespace tenon {

/// Whether any graph of the network has a seeded `ops::Random` that is given no position.
bool NeedsRunCount(const Network& network);

/// A copy that counts its runs in a state, and gives those layers their positions.
Network WithRunCount(const Network& network);

}  // namespace tenon
