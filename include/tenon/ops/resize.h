#pragma once

#include <vector>

#include "tenon/operator.h"

namespace tenon::ops {

enum class Interpolation { Nearest, Linear, Cubic };

/// Where output position `x` lies in the input.
enum class CoordinateMapping {
  HalfPixel,           ///< (x + 0.5) / scale - 0.5
  HalfPixelSymmetric,  ///< The same, centred when the scaled size is not whole.
  HalfPixelOrZero,     ///< `HalfPixel`, but 0 for an output of one element.
  HalfPixelUnshifted,  ///< (x + 0.5) / scale
  AlignCorners,        ///< x * (input - 1) / (output - 1)
  Asymmetric,          ///< x / scale
  CropAndResize,       ///< `AlignCorners` within the region.
};

enum class NearestRounding { HalfDown, HalfUp, Floor, Ceil };

/// How to read the sizes if the aspect ratio must stay.
enum class AspectRatio { Stretch, NotLarger, NotSmaller };

/// Inputs: data; optionally a region (the starts and then the ends, as fractions); and exactly one
/// of float32 scales (input 2) and sizes (input 3). Each has an entry for each of `axes`.
struct Resize {
  /// Empty for all.
  std::vector<int> axes{};
  Interpolation interpolation = Interpolation::Nearest;
  CoordinateMapping mapping = CoordinateMapping::HalfPixel;
  NearestRounding rounding = NearestRounding::HalfDown;
  AspectRatio aspect_ratio = AspectRatio::Stretch;
  /// Widen the filter when shrinking.
  bool antialias = false;
  /// Give no weight to samples outside the input, and not the edge's value.
  bool exclude_outside = false;
  float cubic_coefficient = -0.75F;
  /// The result where `CropAndResize` leaves the input.
  float extrapolation = 0;
  /// With `Asymmetric`, `HalfPixelUnshifted` and `AlignCorners`, round the step between positions
  /// and each position to float32, as TFLite and Arm NN do. That can change which pixel is nearest.
  bool float32_positions = false;

  TENON_FIELDS(axes, interpolation, mapping, rounding, aspect_ratio, antialias, exclude_outside,
               cubic_coefficient, extrapolation, float32_positions)
  TENON_API static const OperatorDefinition& Definition();
};

}  // namespace tenon::ops
