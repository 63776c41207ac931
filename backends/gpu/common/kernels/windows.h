#pragma once

#include "gpu/common/launch.h"
#include "gpu/common/text.h"
#include "tenon/backend/geometry.h"

namespace tenon::gpu {

inline void RequireAtMostTwoSpatialAxes(const Shape& data) {
  RefuseUnless(data.HasRank() && data.Rank() <= 4,
               "it has kernels for one and two spatial axes, not for {}", ToString(data));
}

/// Sets `$y_input`, `$x_stride` and so on, by the names of `WindowAxis`, and returns the vertical
/// axis and the horizontal one. A sequence is an image of one row.
inline std::array<WindowAxis, 2> SetPlane(Launch& launch, const WindowGeometry& geometry) {
  const std::array plane{geometry.rank == 2 ? geometry.axes[0] : WindowAxis{},
                         geometry.axes[geometry.rank - 1]};
  for (const std::string name : {"y", "x"}) {
    const WindowAxis& axis = plane[name == "y" ? 0 : 1];
    // No position that a kernel works out may overflow.
    const int64_t reach = std::max(axis.input, axis.output) * axis.stride +
                          axis.kernel * axis.dilation + std::abs(axis.pad_before) +
                          std::abs(axis.pad_after);
    RefuseUnless(reach < 1 << 30, "its window reaches too far for a device");
    launch.Set(name + "_input", axis.input)
        .Set(name + "_output", axis.output)
        .Set(name + "_kernel", axis.kernel)
        .Set(name + "_stride", axis.stride)
        .Set(name + "_dilation", axis.dilation)
        .Set(name + "_pad_before", axis.pad_before)
        .Set(name + "_pad_after", axis.pad_after);
  }
  return plane;
}

}  // namespace tenon::gpu
