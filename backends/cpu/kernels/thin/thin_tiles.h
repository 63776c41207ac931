// The tiles of a thin convolution: evenly spaced pixels times a panel of up to three vectors.
//
// A panel's lanes are its columns. A *paired* panel takes two steps along the depth at once, one in
// its even lanes and the next in its odd lanes. Each column thus has two sums, so 8 or 24 columns
// fill vectors of 16, and one load of inputs serves twice as many products:
// - In the first two vectors, column n has lane n of one and lane n ^ 1 of the other.
// - In a single or third vector, it has lanes 2n and 2n + 1.
#pragma once

#include "cpu/kernels/products/tile_activation.h"
#include "cpu/kernels/tiling.h"

namespace tenon::cpu::TENON_ISA {

/// One panel, for a run of pixels.
struct ThinPass {
  /// Pixel `p` reads `depth` inputs for row `r` of its window, from `input + p * step +
  /// offsets[r]`.
  const float* input;
  int64_t step;
  const int64_t* offsets;
  int64_t depth;
  /// The rows of the window that are not padding.
  int64_t first_row;
  int64_t end_row;
  /// [rows][steps][vectors], from `first_row`.
  const float* weights;
  /// These three are for the panel's first column. The bias fills whole vectors.
  const float* bias;
  const float* residual;
  float* output;
  int64_t residual_stride;
  int64_t output_stride;
  TileActivation activation;
  int64_t column;
  int64_t columns;
  /// For each pixel, the tiles ask for `prefetch_step` more bytes from here.
  uintptr_t prefetch;
  int64_t prefetch_step;
};

template <int kPixels, int kVectors, bool kPaired>
struct ThinTile {
  using Sums = Floats[kPixels][kVectors];
  using Inputs = const float* [kPixels];
  using Pairs = uint64_t __attribute__((vector_size(sizeof(Floats))));
  static constexpr int kStepDepth = kPaired ? 2 : 1;
  static constexpr int kResults = DivideRoundingUp(kVectors, kStepDepth);

  [[gnu::noinline, gnu::flatten]] static void Run(ThinPass& pass, int64_t pixel, int64_t count) {
    for (; count > 0; --count, pixel += kPixels) {
      const uintptr_t fetched = pass.prefetch;
      pass.prefetch += kPixels * pass.prefetch_step;
      for (uintptr_t line = fetched; line < pass.prefetch; line += kCacheLine) {
        Prefetch(line);
      }
      Sums sums;
      ForEachSum(sums, [bias = pass.bias](Floats& sum, int, int v) {
        sum = !kPaired || (v == 0 && kVectors > 1) ? Load(bias + v * kLanes) : Floats{};
      });
      Accumulate(*Opaque(&pass), pixel, sums);
      Finish<0>(*Opaque(&pass), pixel, sums);
    }
  }

  [[gnu::always_inline]] static void Step(const Inputs& inputs, int64_t k, const float* weights,
                                          Sums& sums) {
    Floats panel[kVectors];
    LoadVectors(weights, panel);
    TENON_UNROLL
    for (int p = 0; p < kPixels; ++p) {
      const Floats input = kPaired
                               ? reinterpret_cast<Floats>(Load<uint64_t>(inputs[p] + k) + Pairs{})
                               : Splat(inputs[p][k]);
      TENON_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        AddProduct(sums[p][v], input, panel[v]);
      }
    }
  }

  /// The step that an odd depth leaves over. The first of two vectors takes it for all their
  /// columns.
  [[gnu::always_inline]] static void SingleStep(const Inputs& inputs, int64_t k,
                                                const float* weights, Sums& sums) {
    Floats panel[kVectors];
    LoadVectors(weights, panel);
    TENON_UNROLL
    for (int p = 0; p < kPixels; ++p) {
      const Floats input = Splat(inputs[p][k]);
      if constexpr (kVectors > 1) {
        AddProduct(sums[p][0], input, panel[0]);
      }
      if constexpr (kVectors != 2) {
        // A weight of zero in the odd lanes would turn an infinite input into NaN.
        const auto even = reinterpret_cast<Floats>(reinterpret_cast<Pairs>(input) & UINT32_MAX);
        AddProduct(sums[p][kVectors - 1], even, panel[kVectors - 1]);
      }
    }
  }

  [[gnu::always_inline]] static void Accumulate(const ThinPass& pass, int64_t pixel, Sums& sums) {
    Inputs inputs;
    PixelCursor cursor(pass.input, pixel * pass.step, pass.step);
    TENON_UNROLL
    for (const float*& input : inputs) {
      input = cursor.Next();
    }
    const float* weights = pass.weights;
    for (int64_t row = pass.first_row; row < pass.end_row; ++row) {
      int64_t k = Opaque(pass.offsets[row]);
      for (const int64_t end = Opaque(k + (pass.depth & -kStepDepth)); k != end;
           k = Opaque(k) + kStepDepth) {
        Step(inputs, k, weights, sums);
        weights += kVectors * kLanes;
      }
      if (kPaired && (pass.depth & 1) != 0) {
        SingleStep(inputs, k, weights, sums);
        weights += kVectors * kLanes;
      }
    }
  }

  /// Vector `kResult` of each pixel's results, and those after it.
  template <int kResult>
  [[gnu::always_inline]] static void Finish(const ThinPass& pass, int64_t pixel, const Sums& sums) {
    constexpr int kFirst = kResult * kLanes;
    const int64_t lanes = kResult + 1 < kResults ? kLanes : pass.columns - kFirst;
    Floats results[kPixels][1];
    TENON_UNROLL
    for (int p = 0; p < kPixels; ++p) {
      if constexpr (kPaired && 2 * kResult + 1 < kVectors) {
        results[p][0] = sums[p][0] + Shuffled(sums[p][1], sums[p][1], LaneNumbers() ^ 1);
      } else if constexpr (kPaired) {
        const Floats last = sums[p][kVectors - 1];
        const Floats both = last + Shuffled(last, last, LaneNumbers() ^ 1);
        results[p][0] = Shuffled(both, both, 2 * LaneNumbers() % kLanes) + Load(pass.bias + kFirst);
      } else {
        results[p][0] = sums[p][kResult];
      }
    }
    if (pass.residual != nullptr) {
      const PixelCursor residual(pass.residual, pixel * pass.residual_stride + kFirst,
                                 pass.residual_stride);
      lanes == kLanes ? AddRows(residual, kLanes, results)
                      : AddRows(residual, lanes & (kLanes - 1), results);
    }
    pass.activation.Apply(results, pass.column + kFirst, lanes);
    StoreColumn(PixelCursor(pass.output, pixel * pass.output_stride + kFirst, pass.output_stride),
                lanes, results);
    if constexpr (kResult + 1 < kResults) {
      Finish<kResult + 1>(pass, pixel, sums);
    }
  }

  [[gnu::always_inline]] static void AddRows(PixelCursor<const float> rows, int64_t lanes,
                                             Floats (&results)[kPixels][1]) {
    TENON_UNROLL
    for (auto& result : results) {
      result[0] += LoadUpTo(rows.Next(), lanes);
    }
  }

  [[gnu::always_inline]] static void StoreRows(PixelCursor<float> rows, int64_t lanes,
                                               const Floats (&results)[kPixels][1]) {
    TENON_UNROLL
    for (const auto& result : results) {
      StoreUpTo(rows.Next(), result[0], lanes);
    }
  }

  /// The usual widths are tested for once, and not for each pixel.
  [[gnu::always_inline]] static void StoreColumn(PixelCursor<float> rows, int64_t lanes,
                                                 const Floats (&results)[kPixels][1]) {
    if (lanes == kLanes) {
      StoreRows(rows, kLanes, results);
    } else if (lanes == kLanes / 2) {
      StoreRows(rows, kLanes / 2, results);
    } else {
      StoreRows(rows, lanes & (kLanes - 1), results);
    }
  }
};

/// A tile's pixels, for a panel of so many vectors.
constexpr int ThinTilePixels(int vectors) {
  return Least(8, (kVectorRegisters - vectors - 1) / vectors);
}

/// Covers the pixels with whole tiles, then half of one, then single pixels.
template <int kVectors, bool kPaired>
void RunThinTiles(ThinPass& pass, int64_t pixels) {
  constexpr int kWhole = ThinTilePixels(kVectors);
  constexpr int kHalf = kWhole / 2;
  ThinTile<kWhole, kVectors, kPaired>::Run(pass, 0, pixels / kWhole);
  int64_t left = pixels % kWhole;
  if (left >= kHalf) {
    ThinTile<kHalf, kVectors, kPaired>::Run(pass, pixels - left, 1);
    left -= kHalf;
  }
  if (left > 0) {
    ThinTile<1, kVectors, kPaired>::Run(pass, pixels - left, left);
  }
}

}  // namespace tenon::cpu::TENON_ISA
