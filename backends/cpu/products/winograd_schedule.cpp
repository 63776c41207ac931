// How Winograd's method divides a layer among the caches and the threads.
#include <algorithm>
#include <cmath>

#include "cpu/parallel.h"
#include "cpu/products/winograd.h"

namespace tenon::cpu {
namespace {

/// A block's points and sums. The weights pass through the same cache.
constexpr int64_t kWinogradBlockBytes = 256 * 1024;
/// What the blocks of all the threads should fit in, if they can be that small.
constexpr int64_t kWinogradScratchBytes = 2048 * 1024;
/// Weights up to this size stay in the second-level cache from one block to the next.
constexpr int64_t kWinogradResidentBytes = 256 * 1024;
/// A block reads all other weights again, which takes longer than their products with fewer tiles.
constexpr int64_t kLeastStreamedWinogradTiles = 30;
constexpr int64_t kLeastWinogradTiles = 12;
constexpr int64_t kMostWinogradTiles = 96;

int64_t MostTilesInBlock(const WinogradKernel& kernel, const WinogradTiles& tiles, int threads) {
  const ConvolutionGeometry& shape = tiles.Geometry();
  const int64_t pixel_bytes = tiles.Points() * shape.group_inputs * kernel.point_size;
  const int64_t tile_bytes =
      pixel_bytes * tiles.MostSources(kLeastStreamedWinogradTiles) / kLeastStreamedWinogradTiles +
      tiles.Points() * std::min<int64_t>(shape.group_outputs, kernel.strip_columns) * 4;
  const bool is_resident =
      pixel_bytes * tiles.Segments() * shape.group_outputs <= kWinogradResidentBytes;
  const int64_t fitting =
      std::min(kWinogradBlockBytes, kWinogradScratchBytes / threads) / tile_bytes;
  return RoundUp<int64_t>(
      std::clamp(fitting, is_resident ? kLeastWinogradTiles : kLeastStreamedWinogradTiles,
                 kMostWinogradTiles),
      kernel.gemm->tile_rows);
}

}  // namespace

WinogradSchedule ScheduleWinograd(const ThreadPool& pool, const WinogradKernel& kernel,
                                  const WinogradTiles& tiles) {
  // A task takes as long to start on a panel's weights as to multiply them by this many tiles.
  constexpr int64_t kStartTiles = 2;
  // Points that threads share must move between their caches.
  constexpr double kCostOfSharing = 1.08;
  const ConvolutionGeometry& shape = tiles.Geometry();
  const int64_t count = tiles.Count();
  const int threads =
      ThreadsFor(pool, static_cast<double>(count * tiles.Points() * tiles.Segments()) *
                           static_cast<double>(shape.group_inputs * shape.Channels()) / 16);
  const int64_t shares = SharesFor(pool, threads);
  const int64_t panels = DivideRoundingUp<int64_t>(shape.group_outputs, kernel.gemm->panel_columns);
  const int64_t least_blocks = DivideRoundingUp(count, MostTilesInBlock(kernel, tiles, threads));
  // Slices keep the points of all the blocks at once.
  const int64_t most_slices = shape.groups * least_blocks < shares ? std::min(panels, shares) : 1;
  WinogradSchedule best;
  double least = INFINITY;
  for (int64_t slices = 1; slices <= most_slices; ++slices) {
    const int64_t tasks_each = shape.groups * slices;
    const int64_t rounds = DivideRoundingUp(tasks_each * least_blocks, shares);
    const int64_t blocks = std::min(count, rounds * shares / tasks_each);
    const double longest = static_cast<double>(rounds * DivideRoundingUp(panels, slices) *
                                               (DivideRoundingUp(count, blocks) + kStartTiles)) *
                           (slices > 1 ? kCostOfSharing : 1);
    if (longest < least) {
      best = {threads, blocks, slices};
      least = longest;
    }
  }
  return best;
}

}  // namespace tenon::cpu
