// Operators that read channels-last float images at positions that are given as data.
#pragma once

#include "tenon/operator.h"
#include "tenon/ops/resize.h"

namespace tenon::ops {

enum class GridUnits {
  Edges,    ///< -1 and 1 are the outer edges of the first and the last pixel.
  Centers,  ///< -1 and 1 are their centres.
  Pixels,   ///< 0 is the first pixel's centre, and 1 the second's.
};

/// What lies outside the image.
enum class GridBorder { Zeros, Edge, Reflect };

/// Inputs: data [N, spatial..., C], and a float grid [N, positions..., spatial axes] whose last
/// axis lists a point's coordinates, innermost spatial axis first. The result is [N, positions...,
/// C].
///
/// `Nearest` rounds ties to even, and `Cubic` has the coefficient -0.75. A coordinate that is NaN
/// gives NaN, and so does an infinite one under `Reflect`.
struct GridSample {
  Interpolation interpolation = Interpolation::Linear;
  GridUnits units = GridUnits::Edges;
  GridBorder border = GridBorder::Zeros;

  TENON_FIELDS(interpolation, units, border)
  TENON_API static const OperatorDefinition& Definition();
};

enum class RegionFunction {
  AlignedAverage,  ///< The mean of bilinear samples.
  AlignedMax,      ///< The largest of the samples' weighted terms, four for each.
  Max,             ///< The largest pixel, once the box is rounded to pixels; 0 for an empty bin.
};

/// Divides boxes into `height` x `width` bins, and pools each bin.
///
/// Inputs: data [N, H, W, C]; finite float boxes [R, 4] as x1, y1, x2, y2; and the index of each
/// box's image [R]. The result is [R, height, width, C].
struct RegionPooling {
  RegionFunction function = RegionFunction::AlignedAverage;
  int64_t height = 1;
  int64_t width = 1;
  /// Pixels in one unit of the boxes.
  float scale = 1;
  // These two are for the aligned functions.
  /// Samples along each side of a bin, or 0 for its size in pixels, rounded up.
  int64_t samples = 0;
  /// Pixel centres lie at halves. Otherwise they lie at integers, and a box is at least 1 x 1.
  bool half_pixel = true;

  TENON_FIELDS(function, height, width, scale, samples, half_pixel)
  TENON_API static const OperatorDefinition& Definition();
};

}  // namespace tenon::ops
