// How a chain in strips is shared among threads. Each takes tiles of the last result, and computes
// again the pixels of earlier results that a tile shares with its neighbours.
#pragma once

#include <optional>
#include <span>

#include "cpu/fusion/strip_routine.h"
#include "cpu/partition.h"

namespace tenon::cpu {

struct StripShape {
  int64_t Height() const { return result.info.shape[1]; }
  int64_t Width() const { return result.info.shape[2]; }
  int64_t PixelBytes() const { return result.Channels() * result.ElementSize(); }

  StripWindow window;
  Layout result;
  /// For whole rows.
  size_t scratch_bytes;
};

/// Nothing if the threads would have uneven shares, or repeat too much. A chain that `is_cut` short
/// for that reason stores a result that one thread would not, which leaves less room for its rings.
std::optional<Partition> TileStrips(const Resources& resources, std::span<const StripShape> links,
                                    bool is_cut = false);

}  // namespace tenon::cpu
