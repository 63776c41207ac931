#pragma once

#include <algorithm>

#include "base/format.h"
#include "cpu/routine.h"
#include "tenon/backend/geometry.h"

namespace tenon::cpu {

/// What convolutions and pooling all ask of a window.
inline Support SupportWindow(const ops::Window& window) {
  // These size scratch and multiply strides whatever the tensors' sizes, so they need a bound.
  constexpr int64_t kLongestStep = 1 << 20;
  for (const auto* list :
       {&window.strides, &window.dilations, &window.pads_before, &window.pads_after}) {
    if (std::ranges::any_of(*list, [](int64_t step) { return step > kLongestStep; })) {
      return Support::No(Format("a stride, dilation or padding is above {}", kLongestStep));
    }
  }
  return Support::Yes();
}

/// Planes, rows and pixels. The axes that a window lacks come first, and have one element.
inline std::array<WindowAxis, 3> ToVolume(const WindowGeometry& geometry) {
  std::array<WindowAxis, 3> axes{};
  std::copy_n(geometry.axes.begin(), geometry.rank, axes.end() - geometry.rank);
  return axes;
}

/// The strides that a convolution takes.
inline bool AcceptsImages(int slot, const Layout& layout) {
  return slot == 0 ? layout.HasDenseChannels()
                   : (slot == -1 || slot == kResidualSlot) && layout.PixelStride().has_value();
}

}  // namespace tenon::cpu
