// Winograd's transforms. Each is one rule for a line, with a vector of channels in place of each
// number. Over two axes it is applied down the columns and then along the rows.
#pragma once

#include "cpu/kernels/kernel_table.h"
#include "cpu/kernels/vector.h"

namespace tenon::cpu::TENON_ISA {

/// Evaluates at 0, 1, -1 and infinity.
struct TwoByThree {
  static constexpr int kSide = 2;
  static constexpr int kTaps = 3;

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

/// A rule with an even number of points evaluates at 0, at pairs a and -a, and at infinity. These
/// are its coefficients, from the lowest power up.
template <int kPairs>
struct PointPairs {
  /// With a product near 1 no coefficient is large. These round the least among numbers of so few
  /// bits that the coefficients for pixels and results are exact.
  static constexpr double kChoices[3][4] = {
      {0.625, 1.5}, {0.5, 1, 2}, {0.4375, 0.875, 1.125, 2.25}};

  constexpr PointPairs() {
    for (int pair = 0; pair < kPairs; ++pair) {
      const double a = kChoices[kPairs - 2][pair];
      double divisor = 2 * a * a;
      others[pair][0] = 1;
      for (int other = 0; other < kPairs; ++other) {
        const double b = kChoices[kPairs - 2][other];
        if (other != pair) {
          AddRoot(others[pair], b * b);
          divisor *= a * a - b * b;
        }
      }
      scales[pair] = static_cast<float>(1 / divisor);
      AddRoot(all, a * a);
      double power = 1;
      for (float& each : powers[pair]) {
        each = static_cast<float>(power);
        power *= a;
      }
    }
  }

  template <int kCount>
  static constexpr void AddRoot(float (&polynomial)[kCount], double root) {
    for (int k = kCount - 1; k >= 0; --k) {
      polynomial[k] = static_cast<float>((k > 0 ? polynomial[k - 1] : 0) - root * polynomial[k]);
    }
  }

  /// The polynomial whose roots are the squares of all the pairs, and of all but each one.
  float all[kPairs + 1] = {1};
  float others[kPairs][kPairs] = {};
  float powers[kPairs][2 * kPairs + 1] = {};
  /// What a pair's points of the weights are multiplied by.
  float scales[kPairs] = {};
};

/// The taps as sums of their points, by least squares. Interpolation through only as many points as
/// it needs would round several times as much.
template <int kPairs, int kTaps>
struct TapFit {
  static constexpr int kSpan = 2 * kPairs + 2;

  constexpr explicit TapFit(const PointPairs<kPairs>& at) {
    // The normal equations, beside their right-hand sides. A point counts as if its norm were 1.
    double rows[kTaps][kTaps + kSpan] = {};
    for (int point = 0; point < kSpan; ++point) {
      double norm = 0;
      for (int tap = 0; tap < kTaps; ++tap) {
        norm += Share(at, point, tap) * Share(at, point, tap);
      }
      for (int tap = 0; tap < kTaps; ++tap) {
        rows[tap][kTaps + point] = Share(at, point, tap) / norm;
        for (int other = 0; other < kTaps; ++other) {
          rows[tap][other] += rows[tap][kTaps + point] * Share(at, point, other);
        }
      }
    }
    for (int pivot = 0; pivot < kTaps; ++pivot) {
      for (int row = 0; row < kTaps; ++row) {
        const double factor = row == pivot ? 0 : rows[row][pivot] / rows[pivot][pivot];
        for (int column = 0; column < kTaps + kSpan; ++column) {
          rows[row][column] -= factor * rows[pivot][column];
        }
      }
    }
    for (int tap = 0; tap < kTaps; ++tap) {
      for (int point = 0; point < kSpan; ++point) {
        factors[tap][point] = static_cast<float>(rows[tap][kTaps + point] / rows[tap][tap]);
      }
    }
  }

  /// What a tap adds to a point.
  static constexpr double Share(const PointPairs<kPairs>& at, int point, int tap) {
    if (point == 0 || point == kSpan - 1) {
      return point == 0 ? (tap == 0 ? 1.0 / at.all[0] : 0) : (tap == kTaps - 1 ? 1 : 0);
    }
    const double sign = point % 2 == 0 && tap % 2 == 1 ? -1 : 1;
    return sign * at.powers[(point - 1) / 2][tap] * at.scales[(point - 1) / 2];
  }

  float factors[kTaps][kSpan] = {};
};

/// F(`kResults`, `kLength`), with 6, 8 or 10 points.
template <int kResults, int kLength>
struct ToomCook {
  static constexpr int kSide = kResults;
  static constexpr int kTaps = kLength;
  static constexpr int kSpan = kSide + kTaps - 1;
  static constexpr int kPairs = kSpan / 2 - 1;
  static constexpr PointPairs<kPairs> kAt{};
  static constexpr TapFit<kPairs, kTaps> kFit{kAt};

  /// Every `factor` is a constant.
  [[gnu::always_inline]] static Floats Plus(Floats sum, float factor, Floats x) {
    return factor == 1 ? sum + x : factor == -1 ? sum - x : MultiplyAdd(Splat(factor), x, sum);
  }

  /// Every second of `x`, times the coefficients of a polynomial whose last is 1.
  template <int kCount>
  [[gnu::always_inline]] static Floats Weighted(const float (&factors)[kCount], const Floats* x) {
    Floats sum = x[2 * (kCount - 1)];
    TENON_UNROLL
    for (int k = kCount - 2; k >= 0; --k) {
      sum = Plus(sum, factors[k], x[2 * k]);
    }
    return sum;
  }

  [[gnu::always_inline]] static void Weights(const Floats (&g)[kTaps], Floats (&u)[kSpan]) {
    u[0] = g[0] * (1 / kAt.all[0]);
    TENON_UNROLL
    for (int pair = 0; pair < kPairs; ++pair) {
      Floats halves[2] = {g[0], g[1]};
      TENON_UNROLL
      for (int tap = 2; tap < kTaps; ++tap) {
        halves[tap % 2] = Plus(halves[tap % 2], kAt.powers[pair][tap / 2 * 2], g[tap]);
      }
      u[2 * pair + 1] = Plus(halves[0], kAt.powers[pair][1], halves[1]) * kAt.scales[pair];
      u[2 * pair + 2] = Plus(halves[0], -kAt.powers[pair][1], halves[1]) * kAt.scales[pair];
    }
    u[kSpan - 1] = g[kTaps - 1];
  }

  /// Undoes `Weights`. The ends are points of their own, and one pair gives the middle of three.
  [[gnu::always_inline]] static void Taps(const Floats (&u)[kSpan], Floats (&g)[kTaps]) {
    g[0] = u[0] * kAt.all[0];
    g[kTaps - 1] = u[kSpan - 1];
    if constexpr (kTaps == 3) {
      g[1] = (u[1] - u[2]) * (1 / (2 * kAt.powers[0][1] * kAt.scales[0]));
    } else {
      TENON_UNROLL
      for (int tap = 1; tap < kTaps - 1; ++tap) {
        g[tap] = Floats{};
        TENON_UNROLL
        for (int point = 0; point < kSpan; ++point) {
          g[tap] = Plus(g[tap], kFit.factors[tap][point], u[point]);
        }
      }
    }
  }

  [[gnu::always_inline]] static void Pixels(const Floats (&d)[kSpan], Floats (&v)[kSpan]) {
    v[0] = Weighted(kAt.all, d);
    TENON_UNROLL
    for (int pair = 0; pair < kPairs; ++pair) {
      const Floats even = Weighted(kAt.others[pair], d + 2);
      const Floats odd = Weighted(kAt.others[pair], d + 1);
      v[2 * pair + 1] = Plus(even, kAt.powers[pair][1], odd);
      v[2 * pair + 2] = Plus(even, -kAt.powers[pair][1], odd);
    }
    v[kSpan - 1] = Weighted(kAt.all, d + 1);
  }

  [[gnu::always_inline]] static void Results(const Floats (&m)[kSpan], Floats (&y)[kSide]) {
    y[0] = m[0];
    y[kSide - 1] = m[kSpan - 1];
    TENON_UNROLL
    for (int pair = 0; pair < kPairs; ++pair) {
      const Floats* both = m + 2 * pair + 1;
      const Floats halves[2] = {both[0] + both[1], both[0] - both[1]};
      TENON_UNROLL
      for (int result = 0; result < kSide; ++result) {
        const float power = kAt.powers[pair][result];
        const bool is_first = pair == 0 && result > 0 && result < kSide - 1;
        y[result] =
            is_first ? halves[result % 2] * power : Plus(y[result], power, halves[result % 2]);
      }
    }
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

/// The same for a single row.
template <int kFrom, int kTo, void (*kRule)(const Floats (&)[kFrom], Floats (&)[kTo]), class Loader,
          class Storer>
[[gnu::always_inline]] inline void TransformLine(const Loader& load, const Storer& store) {
  Floats line[kFrom];
  Floats result[kTo];
  TENON_UNROLL
  for (int column = 0; column < kFrom; ++column) {
    line[column] = load(0, column);
  }
  kRule(line, result);
  TENON_UNROLL
  for (int column = 0; column < kTo; ++column) {
    store(0, column, result[column]);
  }
}

/// Where the pixels of a tile lie.
template <class Element>
class TilePixels {
 public:
  /// A tile that meets the padding needs offsets of its own, for which `edge` is the room.
  template <int kCount>
  [[gnu::always_inline]] TilePixels(const WinogradPixels& all, const WinogradSource& tile,
                                    int64_t (&edge)[kCount])
      : first_(reinterpret_cast<uintptr_t>(all.data) + tile.offset), offsets_(all.offsets) {
    if (tile.pixels != (uint64_t{1} << kCount) - 1) {
      const auto padding = static_cast<int64_t>(reinterpret_cast<uintptr_t>(all.padding) - first_);
      for (int pixel = 0; pixel < kCount; ++pixel) {
        edge[pixel] = (tile.pixels >> pixel & 1) != 0 ? all.offsets[pixel] : padding;
      }
      offsets_ = edge;
    }
  }

  [[gnu::always_inline]] const Element* At(int pixel, int64_t channel) const {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the first pixel may lie outside the image
    return reinterpret_cast<const Element*>(Opaque(first_ + channel * sizeof(Element)) +
                                            offsets_[pixel]);
  }

 private:
  uintptr_t first_;
  const int64_t* offsets_;
};

/// Stores one vector of channels of each point, in the order in which `TransformSquare` gives them.
template <class Element>
class PointStorer {
 public:
  PointStorer(const WinogradPoints& points, int64_t tile, int64_t channel)
      : next_(static_cast<Element*>(points.data) + tile * points.tile_stride + channel),
        stride_(points.point_stride) {}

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
template <class Vector, int kSpan, int kRows = kSpan>
class PointLoader {
 public:
  PointLoader(const WinogradPoints& points, int64_t tile, int64_t channel)
      : top_(static_cast<const float*>(points.data) + tile * points.tile_stride + channel),
        next_(top_),
        stride_(points.point_stride) {}

  [[gnu::always_inline]] Vector operator()(int row, int /*column*/) const {
    const auto vector = Load<Vector>(next_);
    next_ = Opaque(row + 1 < kRows ? next_ + kSpan* stride_ : top_ += stride_);
    return vector;
  }

 private:
  mutable const float* top_;
  mutable const float* next_;
  int64_t stride_;
};

}  // namespace tenon::cpu::TENON_ISA
