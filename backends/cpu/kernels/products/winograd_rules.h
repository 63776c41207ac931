// Winograd's transforms. Each is one rule for a line, applied down the columns and then along the
// rows, with a vector of channels in place of each number.
#pragma once

#include "cpu/kernels/kernel_table.h"
#include "cpu/kernels/vector.h"

namespace tenon::cpu::TENON_ISA {

/// Evaluates at 0, 1, -1 and infinity.
struct TwoByThree {
  static constexpr int kSide = 2;

  [[gnu::always_inline]] static void Weights(const Floats (&g)[3], Floats (&u)[4]) {
    u[0] = g[0];
    u[1] = (g[0] + g[2] + g[1]) * 0.5F;
    u[2] = (g[0] + g[2] - g[1]) * 0.5F;
    u[3] = g[2];
  }

  /// Undoes `Weights`.
  [[gnu::always_inline]] static void Taps(const Floats (&u)[4], Floats (&g)[3]) {
    g[0] = u[0];
    g[1] = u[1] - u[2];
    g[2] = u[3];
  }

  /// Twice `Weights`, which keeps integers whole.
  [[gnu::always_inline]] static void DoubledWeights(const Shorts (&g)[3], Shorts (&u)[4]) {
    u[0] = g[0] + g[0];
    u[1] = g[0] + g[2] + g[1];
    u[2] = g[0] + g[2] - g[1];
    u[3] = g[2] + g[2];
  }

  template <class Vector>
  [[gnu::always_inline]] static void Pixels(const Vector (&d)[4], Vector (&v)[4]) {
    v[0] = d[0] - d[2];
    v[1] = d[2] + d[1];
    v[2] = d[2] - d[1];
    v[3] = d[3] - d[1];
  }

  template <class Vector>
  [[gnu::always_inline]] static void Results(const Vector (&m)[4], Vector (&y)[2]) {
    y[0] = m[0] + (m[1] + m[2]);
    y[1] = m[3] + (m[1] - m[2]);
  }
};

/// Evaluates at 0, a, -a, b, -b and infinity. With a * b near 1 no coefficient is large, so this
/// rounds less than the usual 1 and 2 do, in as many multiply-adds.
struct FourByThree {
  static constexpr int kSide = 4;
  static constexpr float kA = 0.625F;
  static constexpr float kB = 1.5F;
  static constexpr float kA2 = kA * kA;
  static constexpr float kB2 = kB * kB;
  static constexpr float kAtA = 1 / (2 * kA2 * (kA2 - kB2));
  static constexpr float kAtB = 1 / (2 * kB2 * (kB2 - kA2));

  [[gnu::always_inline]] static Floats Plus(Floats sum, float factor, Floats x) {
    return MultiplyAdd(Splat(factor), x, sum);
  }

  [[gnu::always_inline]] static void Weights(const Floats (&g)[3], Floats (&u)[6]) {
    u[0] = g[0] * (1 / (kA2 * kB2));
    u[1] = Plus(Plus(g[0], kA2, g[2]), kA, g[1]) * kAtA;
    u[2] = Plus(Plus(g[0], kA2, g[2]), -kA, g[1]) * kAtA;
    u[3] = Plus(Plus(g[0], kB2, g[2]), kB, g[1]) * kAtB;
    u[4] = Plus(Plus(g[0], kB2, g[2]), -kB, g[1]) * kAtB;
    u[5] = g[2];
  }

  /// Undoes `Weights`.
  [[gnu::always_inline]] static void Taps(const Floats (&u)[6], Floats (&g)[3]) {
    g[0] = u[0] * (kA2 * kB2);
    g[1] = (u[1] - u[2]) * (1 / (2 * kA * kAtA));
    g[2] = u[5];
  }

  [[gnu::always_inline]] static void Pixels(const Floats (&d)[6], Floats (&v)[6]) {
    v[0] = Plus(Plus(d[4], -(kA2 + kB2), d[2]), kA2 * kB2, d[0]);
    v[1] = Plus(Plus(d[4], -kB2, d[2]), kA, Plus(d[3], -kB2, d[1]));
    v[2] = Plus(Plus(d[4], -kB2, d[2]), -kA, Plus(d[3], -kB2, d[1]));
    v[3] = Plus(Plus(d[4], -kA2, d[2]), kB, Plus(d[3], -kA2, d[1]));
    v[4] = Plus(Plus(d[4], -kA2, d[2]), -kB, Plus(d[3], -kA2, d[1]));
    v[5] = Plus(Plus(d[5], -(kA2 + kB2), d[3]), kA2 * kB2, d[1]);
  }

  [[gnu::always_inline]] static void Results(const Floats (&m)[6], Floats (&y)[4]) {
    const Floats even_a = m[1] + m[2];
    const Floats odd_a = m[1] - m[2];
    const Floats even_b = m[3] + m[4];
    const Floats odd_b = m[3] - m[4];
    y[0] = m[0] + even_a + even_b;
    y[1] = Plus(odd_a * kA, kB, odd_b);
    y[2] = Plus(even_a * kA2, kB2, even_b);
    y[3] = Plus(Plus(m[5], kA2 * kA, odd_a), kB2 * kB, odd_b);
  }
};

/// Applies `kRule` to a square of `kFrom` vectors a side, from `load(row, column)`, and hands the
/// square of `kTo` to `store(row, column, vector)`.
template <class Vector, int kFrom, int kTo, void (*kRule)(const Vector (&)[kFrom], Vector (&)[kTo]),
          class Loader, class Storer>
[[gnu::always_inline]] inline void TransformSquare(const Loader& load, const Storer& store) {
  Vector halfway[kTo][kFrom];
  Vector result[kTo];
  TENON_UNROLL
  for (int column = 0; column < kFrom; ++column) {
    Vector line[kFrom];
    TENON_UNROLL
    for (int row = 0; row < kFrom; ++row) {
      line[row] = load(row, column);
    }
    kRule(line, result);
    TENON_UNROLL
    for (int row = 0; row < kTo; ++row) {
      halfway[row][column] = result[row];
    }
  }
  TENON_UNROLL
  for (int row = 0; row < kTo; ++row) {
    kRule(halfway[row], result);
    TENON_UNROLL
    for (int column = 0; column < kTo; ++column) {
      store(row, column, result[column]);
    }
  }
}

/// Stores one vector of channels of each point, in the order in which `TransformSquare` gives them.
template <class Element>
class PointStorer {
 public:
  PointStorer(const WinogradPoints& points, int64_t channel)
      : next_(static_cast<Element*>(points.data) + channel), stride_(points.point_stride) {}

  template <class Vector>
  [[gnu::always_inline]] void operator()(int /*row*/, int /*column*/, Vector vector) const {
    Store(next_, vector);
    next_ = Opaque(next_ + stride_);
  }

 private:
  mutable Element* next_;
  int64_t stride_;
};

/// Loads one vector of sums of each point, in the order in which `TransformSquare` asks for them.
template <class Vector, int kSpan>
class PointLoader {
 public:
  PointLoader(const WinogradPoints& points, int64_t channel)
      : top_(static_cast<const float*>(points.data) + channel),
        next_(top_),
        stride_(points.point_stride) {}

  [[gnu::always_inline]] Vector operator()(int row, int /*column*/) const {
    const auto vector = Load<Vector>(next_);
    next_ = Opaque(row + 1 < kSpan ? next_ + kSpan* stride_ : top_ += stride_);
    return vector;
  }

 private:
  mutable const float* top_;
  mutable const float* next_;
  int64_t stride_;
};

}  // namespace tenon::cpu::TENON_ISA
