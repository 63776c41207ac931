// How an image's samples, which run from 0 to 255, become the values that an input stores.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tenon/network.h"

namespace tenon::cli {

/// A sample becomes (sample - mean) / deviation. Each list has one value, one for each of the
/// input's channels, or none if it was not given.
struct PixelScaling {
  std::vector<double> mean{};
  std::vector<double> deviation{};
  /// Its name for --pixel-range, if it has one. Its values are then for red, green and blue.
  std::string_view name{};

  bool IsGiven() const { return !mean.empty() || !deviation.empty(); }
};

/// The choices of --pixel-range.
std::span<const PixelScaling> NamedPixelRanges();
/// "a, b or c".
std::string ListPixelRanges();

/// Turns `image`, [height, width, channels], into the stored values of `input`. The user's scaling
/// comes before the model's. Throws if neither is given and the input's type does not settle it.
Tensor ScaleSamples(const TensorView& image, const Port& input, const PixelScaling& of_user,
                    const PixelScaling& of_model);

}  // namespace tenon::cli
