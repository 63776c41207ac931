// Loops that keep the multipliers full and do nothing else: what kernels are measured against.
#pragma once

#include "cpu/kernels/vector.h"

namespace tenon::cpu::TENON_ISA {

/// `multiply(sum, a, b)` takes `products` multiply-adds. Returns how many all the turns took.
template <class Vector, class Multiply>
[[gnu::always_inline]] inline int64_t SpinMultipliers(int64_t turns, int products,
                                                      const Multiply& multiply) {
  Vector sums[2 * kTileRows] = {};
  Vector a = Vector{} + 1;
  Vector b = Vector{};
  Pin(b);
  for (int64_t turn = 0; turn < turns; ++turn) {
    TENON_UNROLL
    for (Vector& sum : sums) {
      Pin(a);
      multiply(sum, a, b);
      Pin(sum);
    }
  }
  TENON_UNROLL
  for (const Vector sum : sums) {
    [[maybe_unused]] const volatile auto used = sum[0];
  }
  return turns * 2 * kTileRows * products;
}

inline int64_t SpinFloats(int64_t turns) {
  return SpinMultipliers<Floats>(turns, kLanes,
                                 [](Floats& sum, Floats a, Floats b) { AddProduct(sum, a, b); });
}

inline int64_t SpinPairs(int64_t turns) {
  return SpinMultipliers<Ints>(turns, 2 * kLanes,
                               [](Ints& sum, Ints a, Ints b) { sum = AddPairProducts(sum, a, b); });
}

}  // namespace tenon::cpu::TENON_ISA
