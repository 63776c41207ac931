// Convolutions at stride 1 by Winograd's method.
#pragma once

#include <functional>
#include <optional>

#include "cpu/fusion/chain.h"
#include "cpu/products/winograd_tiles.h"

namespace tenon::cpu {

/// How a layer's tiles and output channels are divided into tasks.
struct WinogradSchedule {
  int threads = 1;
  /// Of each group's tiles.
  int64_t blocks = 1;
  /// Of a block's panels of output channels. If there are several, they share its points.
  int64_t slices = 1;
  /// The most output channels whose sums a task keeps at once.
  int64_t sum_columns = 0;
};

/// `scratch_of` gives the bytes that all the threads of a schedule would take.
WinogradSchedule ScheduleWinograd(
    const Request& request, const WinogradKernel& kernel, const WinogradTiles& tiles,
    const std::function<int64_t(const WinogradSchedule&)>& scratch_of);

/// With a `slope`, the first slot is the data of a `LeakyRelu`, which the routine applies too, and
/// the request's slots come after it. Null if the weights turn out not to suit the method.
std::unique_ptr<Routine> MakeWinograd(const Request& request, WinogradMethod method,
                                      std::optional<float> slope);

/// The data for which a layer that may take a line's rule is packed before its first run. `window`
/// is the shape of one window of it.
Shape UsualLineData(const Layer& layer, Shape window);

/// Whether `before` is a `LeakyRelu` that `next` may apply as it transforms its pixels.
bool MayLeakIntoWinograd(const Layer& before, const Layer& next);
/// The first two links as one routine, if they are such layers and gain by it. Otherwise null.
std::unique_ptr<Routine> PlanLeakyWinograd(const Request& whole,
                                           std::span<const LinkRequest> links);

}  // namespace tenon::cpu
