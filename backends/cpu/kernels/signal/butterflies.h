// A mixed-radix FFT in Stockham's form, which needs no bit reversal as it passes between two
// buffers. Each lane holds a signal of its own, so no step shuffles lanes or mixes signals.
#pragma once

#include "cpu/kernels/signal/signal_table.h"
#include "cpu/kernels/vector.h"

namespace tenon::cpu::TENON_ISA {

struct [[gnu::may_alias]] Complexes {
  Floats real;
  Floats imaginary;
};

[[gnu::always_inline]] inline Complexes operator+(const Complexes& a, const Complexes& b) {
  return {a.real + b.real, a.imaginary + b.imaginary};
}

[[gnu::always_inline]] inline Complexes operator-(const Complexes& a, const Complexes& b) {
  return {a.real - b.real, a.imaginary - b.imaginary};
}

[[gnu::always_inline]] inline Complexes operator*(const Complexes& a, const Complexes& b) {
  return {MultiplyAdd(a.real, b.real, -(a.imaginary * b.imaginary)),
          MultiplyAdd(a.real, b.imaginary, a.imaginary * b.real)};
}

[[gnu::always_inline]] inline Complexes Conjugate(const Complexes& a) {
  return {a.real, -a.imaginary};
}

[[gnu::always_inline]] inline Complexes TimesMinusI(const Complexes& a) {
  return {a.imaginary, -a.real};
}

/// `sum` + `a` * `factor`.
[[gnu::always_inline]] inline Complexes AddMultiple(const Complexes& sum, const Complexes& a,
                                                    Floats factor) {
  return {MultiplyAdd(a.real, factor, sum.real), MultiplyAdd(a.imaginary, factor, sum.imaginary)};
}

/// The roots of unity of some order, which are every so many of a table's.
struct Roots {
  Complexes operator[](int64_t power) const {
    return {Splat(table[2 * power * step]), Splat(table[2 * power * step + 1])};
  }
  Roots Every(int64_t count) const { return {table, step * count}; }

  const float* table;
  int64_t step;
};

/// Transforms `radix` numbers that lie `gap` apart, and calls `put(bin, value)` for each result. A
/// `kRadix` of 0 is any odd one.
template <int kRadix, class Put>
[[gnu::always_inline]] inline void Butterfly(int radix, const Complexes* x, int64_t gap,
                                             Roots roots, const Put& put) {
  if constexpr (kRadix == 2) {
    const Complexes a = x[0];
    const Complexes b = x[gap];
    put(0, a + b);
    put(1, a - b);
  } else if constexpr (kRadix == 4) {
    const Complexes even_sum = x[0] + x[2 * gap];
    const Complexes even_difference = x[0] - x[2 * gap];
    const Complexes odd_sum = x[gap] + x[3 * gap];
    const Complexes odd_difference = TimesMinusI(x[gap] - x[3 * gap]);
    put(0, even_sum + odd_sum);
    put(1, even_difference + odd_difference);
    put(2, even_sum - odd_sum);
    put(3, even_difference - odd_difference);
  } else {
    // Numbers k and radix - k meet the same cosine and opposite sines.
    constexpr int kMostPairs = (kRadix != 0 ? kRadix : kLargestFourierRadix) / 2;
    const int pairs = radix / 2;
    Complexes sums[kMostPairs];
    Complexes differences[kMostPairs];
    const Complexes first = x[0];
    Complexes total = first;
    _Pragma("GCC unroll 2") for (int pair = 0; pair < pairs; ++pair) {
      sums[pair] = x[(pair + 1) * gap] + x[(radix - 1 - pair) * gap];
      differences[pair] = x[(pair + 1) * gap] - x[(radix - 1 - pair) * gap];
      total = total + sums[pair];
    }
    put(0, total);
    _Pragma("GCC unroll 2") for (int bin = 1; bin <= pairs; ++bin) {
      Complexes even = first;
      Complexes odd{};
      int power = 0;
      _Pragma("GCC unroll 2") for (int pair = 0; pair < pairs; ++pair) {
        power += power + bin < radix ? bin : bin - radix;
        even = AddMultiple(even, sums[pair], roots[power].real);
        odd = AddMultiple(odd, differences[pair], roots[power].imaginary);
      }
      put(bin, even - TimesMinusI(odd));
      put(radix - bin, even + TimesMinusI(odd));
    }
  }
}

/// Splits each of `done` interleaved transforms of `radix` * `rest` numbers into `radix` of `rest`.
template <int kRadix>
[[gnu::flatten]] void FourierStage(int any_radix, int64_t done, int64_t rest, Roots roots,
                                   const Complexes* __restrict from, Complexes* __restrict to) {
  const int radix = kRadix != 0 ? kRadix : any_radix;
  const int64_t gap = done * rest;
  const Roots own = roots.Every(gap);
  for (int64_t index = 0; index < done; ++index) {
    Butterfly<kRadix>(radix, from + index, gap, own,
                      [=](int bin, const Complexes& value) { to[index + bin * done] = value; });
  }
  for (int64_t position = 1; position < rest; ++position) {
    const Roots twiddles = roots.Every(position * done);
    for (int64_t index = 0; index < done; ++index) {
      Complexes* target = to + position * radix * done + index;
      Butterfly<kRadix>(radix, from + position * done + index, gap, own,
                        [=](int bin, const Complexes& value) {
                          target[bin * done] = bin == 0 ? value : value * twiddles[bin];
                        });
    }
  }
}

/// Two buffers, of which `numbers` holds the latest results.
struct FourierBuffers {
  Complexes* numbers;
  Complexes* spare;
};

inline FourierBuffers TransformLanes(int64_t length, Roots roots, FourierBuffers buffers) {
  for (int64_t done = 1, rest = length; rest > 1;) {
    int radix = rest % 4 == 0 ? 4 : 2;
    while (rest % radix != 0) {
      ++radix;
    }
    rest /= radix;
    const auto stage = radix == 4   ? FourierStage<4>
                       : radix == 2 ? FourierStage<2>
                       : radix == 3 ? FourierStage<3>
                       : radix == 5 ? FourierStage<5>
                                    : FourierStage<0>;
    stage(radix, done, rest, roots, buffers.numbers, buffers.spare);
    buffers = {buffers.spare, buffers.numbers};
    done *= radix;
  }
  return buffers;
}

/// Turns the transform of 2 * `half` real numbers, taken in pairs as complex ones, into their own
/// first `half` + 1 bins.
inline void SeparatePairs(int64_t half, Roots roots, Complexes* bins) {
  const Complexes first = bins[0];
  bins[0] = {first.real + first.imaginary, Floats{}};
  bins[half] = {first.real - first.imaginary, Floats{}};
  for (int64_t bin = 1; 2 * bin <= half; ++bin) {
    const Complexes low{bins[bin].real * 0.5F, bins[bin].imaginary * 0.5F};
    const Complexes high{bins[half - bin].real * 0.5F, bins[half - bin].imaginary * -0.5F};
    const Complexes odd = TimesMinusI(low - high) * roots[bin];
    bins[half - bin] = Conjugate(low + high - odd);
    bins[bin] = low + high + odd;
  }
}

}  // namespace tenon::cpu::TENON_ISA
