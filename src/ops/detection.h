// What the kernels of `DetectionPostProcess` and `NonMaxSuppression` have in common.
#pragma once

#include <array>
#include <cmath>
#include <optional>
#include <span>

#include "tenon/ops/detection.h"

namespace tenon {

/// The low corner, and then the high one.
using Corners = std::array<float, 4>;

/// A box of `NonMaxSuppression`, from its four numbers.
Corners ReadBox(const float* numbers, bool centered);

/// Its optional inputs, which are null where they are left out.
struct SuppressionLimits {
  /// Throws for a number that is out of range.
  SuppressionLimits(const float* given_overlap, const float* given_floor, const float* given_sigma);

  bool Admits(float score) const { return floor ? score > *floor : !std::isnan(score); }
  /// What an overlap multiplies a score by, if `sigma` is positive.
  float Decay(float shared) const { return std::exp(-0.5F / sigma * shared * shared); }

  float overlap;
  std::optional<float> floor;
  float sigma;
};

/// A box of `DetectionPostProcess`.
Corners DecodeBox(const ops::DetectionPostProcess& op, const float* offset, const float* anchor);

/// The results for one image, which start as zeros.
class DetectionWriter {
 public:
  DetectionWriter(const ops::DetectionPostProcess& op, const std::array<float*, 4>& outputs,
                  int64_t image);

  /// `group` is the class if classes are kept apart. `order` is room for an index of each score.
  void Add(const Corners& box, int32_t group, std::span<const float> scores,
           std::span<int32_t> order);

 private:
  const ops::DetectionPostProcess& op_;
  std::array<float*, 4> outputs_;
  int64_t count_ = 0;
};

}  // namespace tenon
