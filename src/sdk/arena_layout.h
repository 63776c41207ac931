#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "tenon/backend/tensor_handle.h"

namespace tenon {

struct ArenaRequest {
  /// A multiple of the alignment, which makes every offset one too.
  size_t bytes = 0;
  Lifetime lifetime;
};

struct ArenaLayout {
  std::vector<size_t> offsets;
  size_t bytes = 0;
};

/// The largest sum of requests that are live at once.
size_t ArenaLowerBound(std::span<const ArenaRequest> requests);

/// Offsets at which no two requests that are live at once share a byte.
ArenaLayout LayOutArena(std::span<const ArenaRequest> requests);

}  // namespace tenon
