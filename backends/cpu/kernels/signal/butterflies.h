// A mixed-radix FFT in Stockham's form, which needs no bit reversal as it passes between two
// buffers. Each lane holds a signal of its own, so no step shuffles lanes or mixes signals.
#pragma once

#include "cpu/kernels/signal/signal_table.h"
#include "cpu/kernels/vector.h"

namespace tenon::cpu::TENON_ISA {

/// As wide as `Floats`, with half the lanes.
using HalfDoubles = double __attribute__((vector_size(sizeof(Floats))));

inline HalfDoubles MultiplyAdd(HalfDoubles a, HalfDoubles b, HalfDoubles c) {
  return a * b + c;
}

template <class Real>
struct VectorOf {
  using Type = Floats;
};
template <>
struct VectorOf<double> {
  using Type = HalfDoubles;
};

template <class Real>
struct [[gnu::may_alias]] ComplexesOf {
  using Vector = typename VectorOf<Real>::Type;

  [[gnu::always_inline]] friend ComplexesOf operator+(const ComplexesOf& a, const ComplexesOf& b) {
    return {a.real + b.real, a.imaginary + b.imaginary};
  }

  [[gnu::always_inline]] friend ComplexesOf operator-(const ComplexesOf& a, const ComplexesOf& b) {
    return {a.real - b.real, a.imaginary - b.imaginary};
  }

  [[gnu::always_inline]] friend ComplexesOf operator*(const ComplexesOf& a, const ComplexesOf& b) {
    return {MultiplyAdd(a.real, b.real, -(a.imaginary * b.imaginary)),
            MultiplyAdd(a.real, b.imaginary, a.imaginary * b.real)};
  }

  [[gnu::always_inline]] friend ComplexesOf Conjugate(const ComplexesOf& a) {
    return {a.real, -a.imaginary};
  }

  [[gnu::always_inline]] friend ComplexesOf TimesMinusI(const ComplexesOf& a) {
    return {a.imaginary, -a.real};
  }

  /// `sum` + `a` * `factor`.
  [[gnu::always_inline]] friend ComplexesOf AddMultiple(const ComplexesOf& sum,
                                                        const ComplexesOf& a, Vector factor) {
    return {MultiplyAdd(a.real, factor, sum.real), MultiplyAdd(a.imaginary, factor, sum.imaginary)};
  }

  Vector real;
  Vector imaginary;
};

/// The roots of unity of some order, which are every so many of a table's.
template <class Real>
struct Roots {
  ComplexesOf<Real> operator[](int64_t power) const {
    constexpr typename ComplexesOf<Real>::Vector kZeros{};
    return {table[2 * power * step] - kZeros, table[2 * power * step + 1] - kZeros};
  }
  Roots Every(int64_t count) const { return {table, step * count}; }

  const Real* table;
  int64_t step;
};

/// Transforms `radix` numbers that lie `gap` apart, and calls `put(bin, value)` for each result. A
/// `kRadix` of 0 is any odd one.
template <int kRadix, class Real, class Put>
[[gnu::always_inline]] inline void Butterfly(int radix, const ComplexesOf<Real>* x, int64_t gap,
                                             Roots<Real> roots, const Put& put) {
  if constexpr (kRadix == 2) {
    const ComplexesOf<Real> a = x[0];
    const ComplexesOf<Real> b = x[gap];
    put(0, a + b);
    put(1, a - b);
  } else if constexpr (kRadix == 4) {
    const ComplexesOf<Real> even_sum = x[0] + x[2 * gap];
    const ComplexesOf<Real> even_difference = x[0] - x[2 * gap];
    const ComplexesOf<Real> odd_sum = x[gap] + x[3 * gap];
    const ComplexesOf<Real> odd_difference = TimesMinusI(x[gap] - x[3 * gap]);
    put(0, even_sum + odd_sum);
    put(1, even_difference + odd_difference);
    put(2, even_sum - odd_sum);
    put(3, even_difference - odd_difference);
  } else {
    // Numbers k and radix - k meet the same cosine and opposite sines.
    constexpr int kMostPairs = (kRadix != 0 ? kRadix : kLargestFourierRadix) / 2;
    const int pairs = radix / 2;
    ComplexesOf<Real> sums[kMostPairs];
    ComplexesOf<Real> differences[kMostPairs];
    const ComplexesOf<Real> first = x[0];
    ComplexesOf<Real> total = first;
    _Pragma("GCC unroll 2") for (int pair = 0; pair < pairs; ++pair) {
      sums[pair] = x[(pair + 1) * gap] + x[(radix - 1 - pair) * gap];
      differences[pair] = x[(pair + 1) * gap] - x[(radix - 1 - pair) * gap];
      total = total + sums[pair];
    }
    put(0, total);
    _Pragma("GCC unroll 2") for (int bin = 1; bin <= pairs; ++bin) {
      ComplexesOf<Real> even = first;
      ComplexesOf<Real> odd{};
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
template <int kRadix, class Real>
[[gnu::flatten]] void FourierStage(int any_radix, int64_t done, int64_t rest, Roots<Real> roots,
                                   const ComplexesOf<Real>* __restrict from,
                                   ComplexesOf<Real>* __restrict to) {
  const int radix = kRadix != 0 ? kRadix : any_radix;
  const int64_t gap = done * rest;
  const Roots<Real> own = roots.Every(gap);
  for (int64_t index = 0; index < done; ++index) {
    Butterfly<kRadix>(radix, from + index, gap, own, [=](int bin, const ComplexesOf<Real>& value) {
      to[index + bin * done] = value;
    });
  }
  for (int64_t position = 1; position < rest; ++position) {
    const Roots<Real> twiddles = roots.Every(position * done);
    for (int64_t index = 0; index < done; ++index) {
      ComplexesOf<Real>* target = to + position * radix * done + index;
      Butterfly<kRadix>(radix, from + position * done + index, gap, own,
                        [=](int bin, const ComplexesOf<Real>& value) {
                          target[bin * done] = bin == 0 ? value : value * twiddles[bin];
                        });
    }
  }
}

/// Two buffers, of which `numbers` holds the latest results.
template <class Real>
struct FourierBuffers {
  ComplexesOf<Real>* numbers;
  ComplexesOf<Real>* spare;
};

template <class Real>
FourierBuffers<Real> TransformLanes(int64_t length, Roots<Real> roots,
                                    FourierBuffers<Real> buffers) {
  for (int64_t done = 1, rest = length; rest > 1;) {
    int radix = rest % 4 == 0 ? 4 : 2;
    while (rest % radix != 0) {
      ++radix;
    }
    rest /= radix;
    const auto stage = radix == 4   ? FourierStage<4, Real>
                       : radix == 2 ? FourierStage<2, Real>
                       : radix == 3 ? FourierStage<3, Real>
                       : radix == 5 ? FourierStage<5, Real>
                                    : FourierStage<0, Real>;
    stage(radix, done, rest, roots, buffers.numbers, buffers.spare);
    buffers = {buffers.spare, buffers.numbers};
    done *= radix;
  }
  return buffers;
}

/// Turns the transform of 2 * `half` real numbers, taken in pairs as complex ones, into their own
/// first `half` + 1 bins.
template <class Real>
void SeparatePairs(int64_t half, Roots<Real> roots, ComplexesOf<Real>* bins) {
  const ComplexesOf<Real> first = bins[0];
  constexpr decltype(first.real) kZeros{};
  bins[0] = {first.real + first.imaginary, kZeros};
  bins[half] = {first.real - first.imaginary, kZeros};
  for (int64_t bin = 1; 2 * bin <= half; ++bin) {
    const ComplexesOf<Real> low{bins[bin].real * Real{0.5}, bins[bin].imaginary * Real{0.5}};
    const ComplexesOf<Real> high{bins[half - bin].real * Real{0.5},
                                 bins[half - bin].imaginary * Real{-0.5}};
    const ComplexesOf<Real> odd = TimesMinusI(low - high) * roots[bin];
    bins[half - bin] = Conjugate(low + high - odd);
    bins[bin] = low + high + odd;
  }
}

}  // namespace tenon::cpu::TENON_ISA
