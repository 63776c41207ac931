#pragma once

#include <algorithm>

#include "base/format.h"
#include "tenon/backend/backend.h"

namespace tenon::cpu {

/// What `Convolution` and `Pooling` both ask of a window over `axes` spatial axes.
inline Support SupportWindow(const ops::Window& window, int64_t axes) {
  // These size scratch and multiply strides whatever the tensors' sizes, so they need a bound.
  constexpr int64_t kLongestStep = 1 << 20;
  if (axes > 2) {
    return Support::No("it has no kernel for three spatial axes");
  }
  for (const auto* list :
       {&window.strides, &window.dilations, &window.pads_before, &window.pads_after}) {
    if (std::ranges::any_of(*list, [](int64_t step) { return step > kLongestStep; })) {
      return Support::No(Format("a stride, dilation or padding is above {}", kLongestStep));
    }
  }
  return Support::Yes();
}

}  // namespace tenon::cpu
