// Integer arithmetic on sizes. The checked forms are for numbers that a model or a caller chose.
#pragma once

#include <concepts>
#include <type_traits>

#include "base/check.h"

namespace tenon {

template <std::integral T>
T CheckedAdd(T a, std::type_identity_t<T> b) {
  T sum;
  Require(!__builtin_add_overflow(a, b, &sum), "a size overflows: {} + {}", a, b);
  return sum;
}

template <std::integral T>
T CheckedMultiply(T a, std::type_identity_t<T> b) {
  T product;
  Require(!__builtin_mul_overflow(a, b, &product), "a size overflows: {} * {}", a, b);
  return product;
}

/// For `a` >= 0 and `b` > 0.
template <std::integral T>
constexpr T DivideRoundingUp(T a, std::type_identity_t<T> b) {
  return a / b + (a % b != 0 ? 1 : 0);
}

template <std::integral T>
constexpr T RoundUp(T a, std::type_identity_t<T> multiple) {
  return DivideRoundingUp(a, multiple) * multiple;
}

}  // namespace tenon
