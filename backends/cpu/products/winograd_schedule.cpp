// How Winograd's method divides a layer among the caches and the threads.
#include <algorithm>

#include "cpu/parallel.h"
#include "cpu/partition.h"
#include "cpu/products/gemm_schedule.h"
#include "cpu/products/winograd.h"

namespace tenon::cpu {
namespace {

/// A block reads weights that the cache cannot hold again, which takes longer than their products
/// with fewer tiles.
constexpr int64_t kLeastStreamedWinogradTiles = 30;
constexpr int64_t kLeastWinogradTiles = 12;
constexpr int64_t kMostWinogradTiles = 96;

/// For a block's points and sums, and again for weights that stay from one block to the next.
int64_t RoomInCache(const Machine& machine) {
  return machine.BlockBytes() * 2 / 3;
}

int64_t PixelBytes(const WinogradKernel& kernel, const WinogradTiles& tiles) {
  return tiles.Points() * tiles.Geometry().group_inputs * kernel.point_size;
}

/// Of one group.
int64_t WeightBytes(const WinogradKernel& kernel, const WinogradTiles& tiles) {
  return PixelBytes(kernel, tiles) * tiles.Segments() * tiles.Geometry().group_outputs;
}

int64_t MostTilesInBlock(const Machine& machine, const WinogradKernel& kernel,
                         const WinogradTiles& tiles, int threads) {
  const int64_t tile_bytes =
      PixelBytes(kernel, tiles) * tiles.MostSources(kLeastStreamedWinogradTiles) /
          kLeastStreamedWinogradTiles +
      tiles.Points() * std::min<int64_t>(tiles.Geometry().group_outputs, kernel.strip_columns) * 4;
  const bool is_resident = WeightBytes(kernel, tiles) <= RoomInCache(machine);
  // The blocks of all the threads should leave most of the last cache to the tensors.
  const int64_t fitting =
      std::min(RoomInCache(machine), machine.last_cache_bytes / 3 / threads) / tile_bytes;
  return RoundUp<int64_t>(
      std::clamp(fitting, is_resident ? kLeastWinogradTiles : kLeastStreamedWinogradTiles,
                 kMostWinogradTiles),
      kernel.gemm->tile_rows);
}

WinogradSchedule Divide(const ThreadPool& pool, const WinogradKernel& kernel,
                        const WinogradTiles& tiles, int threads, int64_t most_tiles) {
  // A task takes as long to start on a panel's weights as to multiply them by this many tiles.
  constexpr double kStartTiles = 2;
  // Points that threads share must move between their caches, which costs this part of a panel.
  constexpr double kSharingPanels = 0.2;
  const ConvolutionGeometry& shape = tiles.Geometry();
  const int64_t shares = SharesFor(pool, threads);
  // Slices keep the points of all the blocks at once, so they are for layers of few blocks.
  const int64_t panels =
      shape.groups * DivideRoundingUp(tiles.Count(), most_tiles) < shares
          ? DivideRoundingUp<int64_t>(shape.group_outputs, kernel.gemm->panel_columns)
          : 1;
  const Partition tasks = PartitionWork(
      shape.groups, {.size = tiles.Count(), .longest = most_tiles, .overhead = kStartTiles},
      {.size = panels, .overhead = kSharingPanels}, shares);
  return {threads, tasks.rows.parts, tasks.columns.parts, kernel.strip_columns};
}

}  // namespace

WinogradSchedule ScheduleWinograd(
    const Request& request, const WinogradKernel& kernel, const WinogradTiles& tiles,
    const std::function<int64_t(const WinogradSchedule&)>& scratch_of) {
  const Machine& machine = request.resources.machine;
  const ThreadPool& pool = request.resources.pool;
  const ConvolutionGeometry& shape = tiles.Geometry();
  int threads = ThreadsFor(
      pool, static_cast<double>(tiles.Count() * tiles.Points() * tiles.Segments()) *
                static_cast<double>(shape.group_inputs * shape.Channels()) / machine.rates.floats);
  int64_t most_tiles = MostTilesInBlock(machine, kernel, tiles, threads);
  WinogradSchedule schedule = Divide(pool, kernel, tiles, threads, most_tiles);
  if (threads <= 2) {
    return schedule;
  }
  const int64_t alone =
      scratch_of(Divide(pool, kernel, tiles, 1, MostTilesInBlock(machine, kernel, tiles, 1)));
  const int64_t room = ScratchForThreads(request, alone, shape.groups * WeightBytes(kernel, tiles));
  if (scratch_of(schedule) > room) {
    schedule.sum_columns = kernel.gemm->panel_columns;
  }
  // Then blocks shrink, and then threads are left out. Small blocks of weights that the cache
  // cannot hold are slow, so those get more room.
  const bool is_resident = WeightBytes(kernel, tiles) <= RoomInCache(machine);
  const int64_t least_tiles = is_resident ? kernel.gemm->tile_rows : kLeastWinogradTiles;
  while (scratch_of(schedule) > (is_resident ? room : 2 * room) && threads > 2) {
    const int64_t block_tiles = DivideRoundingUp(tiles.Count(), schedule.blocks);
    most_tiles = std::max(block_tiles - 1, least_tiles);
    threads -= block_tiles > most_tiles ? 0 : 1;
    schedule = Divide(pool, kernel, tiles, threads, most_tiles);
    schedule.sum_columns = kernel.gemm->panel_columns;
  }
  return schedule;
}

}  // namespace tenon::cpu
