// Judges a tensor against the reference's.
#pragma once

#include <optional>
#include <string>

#include "tenon/tensor.h"

namespace tenon::cli {

struct Difference {
  /// How the tensor diverges, or empty if it agrees.
  std::string divergence;
  /// The NaNs and infinities that it holds, or empty.
  std::string non_finite;
  /// The largest error, as a share of the reference's largest finite magnitude.
  double relative_error = 0;
};

/// The coordinates of element `index`, in row-major order.
Shape PositionOf(int64_t index, Shape shape);

/// `tolerance` is the relative error allowed. Without one, it follows from the type.
Difference Judge(const TensorView& actual, const TensorView& reference,
                 std::optional<double> tolerance);

}  // namespace tenon::cli
