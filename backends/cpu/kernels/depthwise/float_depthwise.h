// The arithmetic of the float depthwise convolution.
#pragma once

#include "cpu/kernels/depthwise/sliding_depthwise.h"
#include "cpu/kernels/products/tile_activation.h"
#include "cpu/kernels/rows/float_rows.h"

namespace tenon::cpu::TENON_ISA {

class FloatTaps {
 public:
  using Element = float;
  /// `kChannels` inputs or weights, ready to be multiplied, and their sums.
  using Factor = Floats;
  using Sum = Floats[1];
  static constexpr int kChannels = kLanes;

  FloatTaps() = default;
  explicit FloatTaps(const Destination& to)
      : bias_(static_cast<const float*>(to.bias)), activation_(to) {}

  /// One lane of a factor, from element `index` of the model's weights.
  static float WeightAt(const WeightMatrix& weights, int64_t /*channel*/, int64_t index) {
    return static_cast<const float*>(weights.data)[index];
  }

  template <int kPixels>
  [[gnu::always_inline]] void Begin(Sum (&sums)[kPixels], int64_t channel, int64_t lanes) const {
    const Floats bias = bias_ == nullptr ? Floats{} : LoadUpTo(bias_ + channel, lanes);
    TENON_UNROLL
    for (Sum& sum : sums) {
      sum[0] = bias;
    }
  }

  [[gnu::always_inline]] static Factor Read(const float* pixel, int64_t lanes) {
    return LoadUpTo(pixel, lanes);
  }

  [[gnu::always_inline]] static void Add(Sum& sum, Factor input, Factor weight) {
    AddProduct(sum[0], input, weight);
  }

  /// Returns a function that gives the vector to store for each sum.
  template <int kPixels>
  [[gnu::always_inline]] auto Finish(Sum (&sums)[kPixels], int64_t channel, int64_t lanes) const {
    activation_.Apply(sums, channel, lanes);
    return [](const Sum& sum) { return sum[0]; };
  }

  /// What `Finish` could not do in registers, for the first pixels of `to`.
  void FinishApart(const Destination& to, int64_t pixels, int64_t first, int64_t end) const {
    if (!activation_.IsComplete()) {
      FinishFloats(static_cast<float*>(to.output) + first, to.output_stride, pixels, first,
                   end - first, to);
    }
  }

 private:
  const float* bias_ = nullptr;
  TileActivation activation_;
};

}  // namespace tenon::cpu::TENON_ISA
