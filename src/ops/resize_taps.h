// The geometry of `Resize`. It is separable: along each axis, every output position is a weighted
// sum of a few input positions, its taps.
#pragma once

#include <array>
#include <vector>

#include "tenon/ops/resize.h"

namespace tenon {

struct ResizeAxis {
  int64_t input = 1;
  int64_t output = 1;
  /// The scale as a fraction. Dividing last keeps a position that is a tie exactly on it.
  double scale_numerator = 1;
  double scale_denominator = 1;
  double region_start = 0;
  double region_end = 1;

  bool IsUnchanged() const {
    return input == output && scale_numerator == scale_denominator && region_start == 0 &&
           region_end == 1;
  }
};

struct ResizeGeometry {
  Shape shape;
  std::array<ResizeAxis, Shape::kMaxRank> axes{};
};

/// Validates a `Resize` layer and finds all that can be proved of it. It reads the data's shape and
/// the values of the other inputs.
ResizeGeometry ResolveResize(const ops::Resize& resize, const Operands& inputs);

struct ResizeTaps {
  /// Taps for each output position: 1 for the nearest neighbour and on an unchanged axis, and
  /// otherwise 2 for linear and 4 for cubic interpolation, or more with antialiasing.
  int64_t count = 1;
  /// Both are [output, count]. Every index is inside the input.
  std::vector<int64_t> indices;
  std::vector<double> weights;
  /// For each output position, whether it takes the extrapolation value instead.
  std::vector<bool> outside;
};

/// The axis's sizes must be known.
ResizeTaps ComputeResizeTaps(const ops::Resize& resize, const ResizeAxis& axis);

}  // namespace tenon
