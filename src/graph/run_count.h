// Seeded random numbers advance with no side effect: each draw is a function of the seed and of its
// position, which is the number of the run and of the iteration of each loop around it.
#pragma once

#include "tenon/network.h"

namespace tenon {

/// If a seeded `ops::Random` is given no position, makes the network count its runs in a state, and
/// gives each such layer its position.
Network WithRunCount(Network network);

}  // namespace tenon
