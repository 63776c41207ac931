// What the kernels of `RegionPooling` have in common.
#pragma once

#include <algorithm>
#include <array>

#include "base/interruption.h"
#include "tenon/ops/sampling.h"

namespace tenon {

/// Throws unless the box is finite, and lies in one of `images`.
void CheckRegion(int64_t box, const std::array<float, 4>& corners, int64_t image, int64_t images);

/// One side of a box under an aligned function. Positions are computed in float32, as in other
/// runtimes, since they are then rounded.
class AlignedSide {
 public:
  AlignedSide(const ops::RegionPooling& op, float low, float high, int64_t bins, int64_t pixels);

  /// In each bin.
  int64_t Samples() const { return static_cast<int64_t>(samples_); }

  /// Calls `visit(pixel, weight)` twice for each of the bin's samples that lies in the image, in
  /// order along the side. Returns whether all did.
  template <class Visit>
  bool ForEachTap(int64_t bin, const Visit& visit) const {
    CountWork(50 + 20 * Samples());
    bool is_inside = true;
    for (int64_t sample = 0; sample < Samples(); ++sample) {
      const float x = start_ + bin * bin_size_ + (sample + 0.5F) * bin_size_ / samples_;
      if (!(x >= -1 && x <= pixels_)) {
        is_inside = false;
        continue;
      }
      const double inside = std::clamp<double>(x, 0, pixels_ - 1);
      const auto pixel = static_cast<int64_t>(inside);
      visit(pixel, 1 - (inside - pixel));
      visit(std::min(pixel + 1, pixels_ - 1), inside - pixel);
    }
    return is_inside;
  }

 private:
  int64_t pixels_;
  float start_;
  float bin_size_;
  float samples_;
};

}  // namespace tenon
