#pragma once

#include <cstdint>

namespace tenon {

/// Positive, and different in a forked child, where none of the parent's other threads exist.
uint64_t ProcessGeneration();

}  // namespace tenon
