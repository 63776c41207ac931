#pragma once

#include <cstdint>

namespace tenon::testing {

/// The calls of `operator new` so far, and the bytes that they asked for. The library makes one for
/// each block from any other source too, to hold it.
int64_t AllocationCount();
int64_t AllocatedBytes();

}  // namespace tenon::testing
