// Images of one to three spatial axes, all seen as planes, rows and pixels. One axis is a single
// row, and two are a single plane.
#pragma once

#include <algorithm>

#include "tenon/backend/geometry.h"

namespace tenon {

/// Of a channels-last tensor.
struct ImageStrides {
  ImageStrides(int rank, const Strides& strides)
      : image(strides[0]),
        plane(rank == 5 ? strides[1] : 0),
        row(rank >= 4 ? strides[rank - 3] : 0),
        pixel(strides[rank - 2]) {}

  int64_t image;
  int64_t plane;
  int64_t row;
  int64_t pixel;
};

/// The axes that a window lacks come first, and have one element.
inline std::array<WindowAxis, 3> ToVolume(const WindowGeometry& geometry) {
  std::array<WindowAxis, 3> axes{};
  std::copy_n(geometry.axes.begin(), geometry.rank, axes.end() - geometry.rank);
  return axes;
}

}  // namespace tenon
