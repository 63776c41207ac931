// The fixed-point arithmetic of the integer LSTM. A recurrence feeds each rounding back into every
// later step, so results stay within a step of TFLite's only if they round exactly as it does.
//
// "Qn" is an int16 with n integer bits: it stands for the stored value times 2^(n - 15).
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>

namespace tenon::fixed_point {

/// The Q0 that is nearest to 1.
inline constexpr int32_t kOne = INT16_MAX;

template <class T>
T Saturate(int64_t value) {
  return static_cast<T>(
      std::clamp<int64_t>(value, std::numeric_limits<T>::min(), std::numeric_limits<T>::max()));
}

/// value / 2^bits, with ties away from zero.
inline int64_t ShiftRounding(int64_t value, int bits) {
  const int64_t half = int64_t{1} << bits >> 1;
  return (value + half - (value < 0 && bits > 0 ? 1 : 0)) >> bits;
}

/// a * b / 2^bits, with ties upward.
inline int64_t MultiplyRounding(int64_t a, int64_t b, int bits) {
  return (a * b + (int64_t{1} << (bits - 1))) >> bits;
}

/// A positive factor, as fraction * 2^(left - right - 31). A product is rounded twice.
struct Multiplier {
  static Multiplier Of(double factor);
  /// 1 / sqrt(value), to about six digits.
  static Multiplier InverseRoot(int32_t value);

  int64_t operator()(int32_t value) const {
    return ShiftRounding(MultiplyRounding(Saturate<int32_t>(int64_t{value} << left), fraction, 31),
                         right);
  }

  int32_t fraction = 0;
  int16_t left = 0;
  int16_t right = 0;
};

/// A function from int16 to Q0 whose graph has a centre of symmetry above zero. The tables are
/// built at their first use, and kept.
class Curve {
 public:
  /// Of a Q3.
  static Curve Sigmoid();
  /// Of a Qn, for n from 0 to 6.
  static Curve Tanh(int integer_bits);

  int32_t operator()(int32_t x) const { return x < 0 ? mirror_ - table_[-x] : table_[x]; }

 private:
  Curve(const int16_t* table, int32_t mirror) : table_(table), mirror_(mirror) {}

  /// For 0 to 32768.
  const int16_t* table_;
  /// f(x) + f(-x).
  int32_t mirror_;
};

}  // namespace tenon::fixed_point
