#pragma once

#include "base/memory_budget.h"
#include "cpu/kernels/kernel_table.h"
#include "tenon/backend/geometry.h"

namespace tenon::cpu {

/// The tables of an `ElementBlend`: the taps of a line of pixels, spelled out for each channel.
class ElementTaps {
 public:
  /// Whether pixels are too narrow for vectors of their own, and the tables would be small.
  static bool Suits(const KernelTable& kernels, int64_t input_pixels, int64_t output_pixels,
                    int64_t channels);

  /// Unless it `weighs`, it copies the one tap of each pixel.
  ElementTaps(const KernelTable& kernels, const ResizeTaps& taps, int64_t input_pixels,
              int64_t channels, bool weighs);
  ElementTaps(const ElementTaps&) = delete;
  ElementTaps& operator=(const ElementTaps&) = delete;

  const ElementBlend& Get() const { return blend_; }

 private:
  BudgetedVector<int32_t> firsts_;
  BudgetedVector<int32_t> offsets_;
  BudgetedVector<float> weights_;
  ElementBlend blend_;
};

}  // namespace tenon::cpu
