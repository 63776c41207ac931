#pragma once

#include <algorithm>

#include "base/format.h"
#include "cpu/routine.h"
#include "ops/volume.h"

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

/// The strides that a convolution takes.
inline bool AcceptsImages(int slot, const Layout& layout) {
  return slot == 0 ? layout.HasDenseChannels()
                   : (slot == -1 || slot == kResidualSlot) && layout.PixelStride().has_value();
}

}  // namespace tenon::cpu
