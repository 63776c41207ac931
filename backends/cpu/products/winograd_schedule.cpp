// How Winograd's method divides a layer among the caches and the threads.
#include <algorithm>

#include "cpu/parallel.h"
#include "cpu/partition.h"
#include "cpu/products/winograd.h"

namespace tenon::cpu {
namespace {

/// A block reads weights that the cache cannot hold again, which takes longer than their products
/// with fewer tiles.
constexpr int64_t kLeastStreamedWinogradTiles = 30;
constexpr int64_t kLeastWinogradTiles = 12;
constexpr int64_t kMostWinogradTiles = 96;

int64_t MostTilesInBlock(const Machine& machine, const WinogradKernel& kernel,
                         const WinogradTiles& tiles, int threads) {
  const ConvolutionGeometry& shape = tiles.Geometry();
  const int64_t pixel_bytes = tiles.Points() * shape.group_inputs * kernel.point_size;
  const int64_t tile_bytes =
      pixel_bytes * tiles.MostSources(kLeastStreamedWinogradTiles) / kLeastStreamedWinogradTiles +
      tiles.Points() * std::min<int64_t>(shape.group_outputs, kernel.strip_columns) * 4;
  // For a block's points and sums, and again for weights that stay from one block to the next.
  const int64_t room = machine.BlockBytes() * 2 / 3;
  const bool is_resident = pixel_bytes * tiles.Segments() * shape.group_outputs <= room;
  // The blocks of all the threads should leave most of the last cache to the tensors.
  const int64_t fitting = std::min(room, machine.last_cache_bytes / 3 / threads) / tile_bytes;
  return RoundUp<int64_t>(
      std::clamp(fitting, is_resident ? kLeastWinogradTiles : kLeastStreamedWinogradTiles,
                 kMostWinogradTiles),
      kernel.gemm->tile_rows);
}

}  // namespace

WinogradSchedule ScheduleWinograd(const Resources& resources, const WinogradKernel& kernel,
                                  const WinogradTiles& tiles) {
  // A task takes as long to start on a panel's weights as to multiply them by this many tiles.
  constexpr double kStartTiles = 2;
  // Points that threads share must move between their caches, which costs this part of a panel.
  constexpr double kSharingPanels = 0.2;
  const ConvolutionGeometry& shape = tiles.Geometry();
  const int64_t count = tiles.Count();
  const int threads =
      ThreadsFor(resources.pool, static_cast<double>(count * tiles.Points() * tiles.Segments()) *
                                     static_cast<double>(shape.group_inputs * shape.Channels()) /
                                     resources.machine.rates.floats);
  const int64_t shares = SharesFor(resources.pool, threads);
  const int64_t most_tiles = MostTilesInBlock(resources.machine, kernel, tiles, threads);
  // Slices keep the points of all the blocks at once, so they are for layers of few blocks.
  const int64_t panels =
      shape.groups * DivideRoundingUp(count, most_tiles) < shares
          ? DivideRoundingUp<int64_t>(shape.group_outputs, kernel.gemm->panel_columns)
          : 1;
  const Partition tasks =
      PartitionWork(shape.groups, {.size = count, .longest = most_tiles, .overhead = kStartTiles},
                    {.size = panels, .overhead = kSharingPanels}, shares);
  return {threads, tasks.rows.parts, tasks.columns.parts};
}

}  // namespace tenon::cpu
