// The micro-kernel of the float GEMM: a tile of sums in registers, over one piece of the depth.
#pragma once

#include "cpu/kernels/products/lookahead.h"
#include "cpu/kernels/products/tile_activation.h"
#include "cpu/kernels/rows/byte_rows.h"
#include "cpu/kernels/rows/float_rows.h"
#include "cpu/kernels/tiling.h"

namespace tenon::cpu::TENON_ISA {

/// Up to this depth, a tile is over before the lines that the one before it wrote have arrived.
inline constexpr int64_t kShallowDepth = 48;

/// Steps along the depth in one turn of a tile's loop. Fewer instructions leave more of a core to
/// its other thread.
inline constexpr int kFloatSteps = 4;

/// The lines that a turn asks for: half as many as it reads.
inline constexpr int kFloatTurnLines = kFloatSteps * sizeof(Floats) / kCacheLine;

/// One piece of one panel, for all the block's rows.
struct FloatPass {
  /// The first piece starts from the bias of `width` columns, which it keeps in `bias`.
  void StartFromBias(const GemmBlock& block, int64_t width, float* bias) {
    for (int64_t first = 0; first < width; first += kPanelWidth) {
      const auto halves = LoadHalves<Floats>(block.destination.bias, column + first,
                                             block.end_column - column - first);
      Store(bias + first, halves.low);
      Store(bias + first + kLanes, halves.high);
    }
    initial = bias;
    initial_stride = 0;
  }

  void StartFromSums(const float* sums, int64_t width) {
    initial = sums;
    initial_stride = width;
  }

  void AimAtSums(float* sums, int64_t width) {
    residual = nullptr;
    output = sums;
    output_stride = width;
    activation = {};
    columns = width;
  }

  void AimAtOutput(const GemmBlock& block, const TileActivation& whole, int64_t width) {
    const Destination& to = block.destination;
    residual = to.residual == nullptr ? nullptr : static_cast<const float*>(to.residual) + column;
    residual_stride = to.residual_stride;
    output = static_cast<float*>(to.output) + column;
    output_stride = to.output_stride;
    activation = whole;
    columns = Least(width, block.end_column - column);
  }

  const void* const* pointers;
  int64_t rows;
  int64_t segments;
  /// The part of each segment, and where its whole turns end.
  int64_t offset;
  int64_t turns_end;
  int64_t end;
  const float* weights;
  /// From there to the next panel's, for a tile that spans two.
  int64_t panel_stride;
  uintptr_t prefetch;
  /// For each turn.
  int64_t prefetch_step;
  /// What the sums start from: the bias, with a stride of zero, or earlier sums.
  const float* initial;
  int64_t initial_stride;
  const float* residual;
  int64_t residual_stride;
  float* output;
  int64_t output_stride;
  TileActivation activation;
  /// The panel's first, and how many of its columns are stored.
  int64_t column;
  int64_t columns;
  /// Unless it is null, each tile asks for the next one's lines of this, whether the tiles finish
  /// them or a later pass does.
  const Destination* fetched;
  Lookahead* lookahead = nullptr;
};

template <int kRows, int kVectors>
struct FloatTiles {
  using Sums = Floats[kRows][kVectors];

  [[gnu::noinline]] static void Run(FloatPass& pass, int64_t first_row, int64_t count) {
    for (int64_t row = first_row; count > 0; --count, row += kRows) {
      if (pass.lookahead != nullptr) {
        LookAhead(*pass.lookahead,
                  kRows * kVectors * kLanes * pass.segments * (pass.end - pass.offset));
      }
      Sums sums;
      LoadTile(pass.initial + row * pass.initial_stride, pass.initial_stride, sums);
      if (pass.fetched != nullptr) {
        PrefetchRows(pass, row + kRows);
      }
      Accumulate(pass, row, sums);
      Complete(*Opaque(&pass), row, sums);
    }
  }

  [[gnu::always_inline]] static void Complete(const FloatPass& pass, int64_t row, Sums& sums) {
    if (pass.activation.OnlyBounds() && pass.columns >= kVectors * kLanes) [[likely]] {
      Finish(pass, row, sums);
    } else {
      float spilled[kRows * kVectors * kLanes];
      StoreRows(spilled, kVectors * kLanes, sums);
      FinishApart(pass, row, spilled);
    }
  }

  /// A panel's results are a line in each of many rows, which no processor fetches ahead by itself.
  [[gnu::always_inline]] static void PrefetchRows(const FloatPass& pass, int64_t row) {
    const auto fetch = [&](const void* rows, int64_t stride) __attribute__((always_inline)) {
      const uintptr_t step = stride * sizeof(float);
      const uintptr_t first =
          reinterpret_cast<uintptr_t>(rows) + pass.column * sizeof(float) + row * step;
      TENON_UNROLL
      for (int r = 0; r < kRows; ++r) {
        PrefetchLines<DivideRoundingUp(kVectors * sizeof(Floats), kCacheLine)>(first + r * step);
      }
    };
    const Destination& to = *pass.fetched;
    fetch(to.output, to.output_stride);
    if (to.residual != nullptr && to.residual != to.output) {
      fetch(to.residual, to.residual_stride);
    }
  }

  [[gnu::always_inline]] static void Step(const float* const (&inputs)[kRows], int64_t k,
                                          const float* weights, int64_t panel_stride, Sums& sums) {
    Floats panel[kVectors];
    TENON_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      panel[v] = Load(weights + v / 2 * panel_stride + v % 2 * kLanes);
    }
    TENON_UNROLL
    for (int r = 0; r < kRows; ++r) {
      const Floats input = Splat(inputs[r][k]);
      TENON_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        AddProduct(sums[r][v], input, panel[v]);
      }
    }
  }

#if defined(TENON_MULTIPLIES_BY_LANE)
  template <int kStep>
  [[gnu::always_inline]] static void LaneStep(const Floats (&rows)[kRows], const float* weights,
                                              Sums& sums) {
    Floats panel[kVectors];
    LoadVectors(weights + kStep * kPanelWidth, panel);
    ForEachSum(sums,
               [&](Floats& sum, int r, int v) { AddLaneProduct<kStep>(sum, rows[r], panel[v]); });
  }

  /// One load brings all the turn's inputs of a row.
  [[gnu::always_inline]] static void Turn(const float* const (&inputs)[kRows], int64_t k,
                                          const float* weights, int64_t /*panel_stride*/,
                                          Sums& sums) {
    static_assert(kVectors <= 2);
    Floats rows[kRows];
    TENON_UNROLL
    for (int r = 0; r < kRows; ++r) {
      rows[r] = Load(inputs[r] + k);
    }
    LaneStep<0>(rows, weights, sums);
    LaneStep<1>(rows, weights, sums);
    LaneStep<2>(rows, weights, sums);
    LaneStep<3>(rows, weights, sums);
  }
#else
  [[gnu::always_inline]] static void Turn(const float* const (&inputs)[kRows], int64_t k,
                                          const float* weights, int64_t panel_stride, Sums& sums) {
    TENON_UNROLL
    for (int ahead = 0; ahead < kFloatSteps; ++ahead) {
      Step(inputs, k + ahead, weights + ahead * kPanelWidth, panel_stride, sums);
    }
  }
#endif

  /// It reads `pass` where it needs to, as copies would only be spilled.
  [[gnu::always_inline]] static void Accumulate(FloatPass& pass, int64_t row, Sums& sums) {
    const float* weights = pass.weights;
    const void* const* pointers = pass.pointers + row;
    uintptr_t prefetch = pass.prefetch;
    int64_t segments = pass.segments;
    const int64_t panel_stride = kVectors > 2 ? pass.panel_stride : 0;
    do {
      const FloatPass& part = *Opaque(&pass);
      const float* inputs[kRows];
      TENON_UNROLL
      for (int r = 0; r < kRows; ++r) {
        inputs[r] = static_cast<const float*>(pointers[r]);
      }
      int64_t k = part.offset;
      for (; k != part.turns_end; k += kFloatSteps, weights += kFloatSteps * kPanelWidth) {
        if constexpr (kVectors <= 2) {
          PrefetchLines<kFloatTurnLines>(prefetch);
        } else {
          PrefetchLines<kFloatTurnLines / 2>(prefetch);
          PrefetchLines<kFloatTurnLines / 2>(prefetch + panel_stride * sizeof(float));
        }
        prefetch += part.prefetch_step;
        Turn(inputs, k, weights, panel_stride, sums);
      }
      for (; k != part.end; ++k, weights = Opaque(weights + kPanelWidth)) {
        Step(inputs, k, weights, panel_stride, sums);
      }
      pointers += part.rows;
    } while (--segments != 0);
    pass.prefetch = prefetch;
  }

  [[gnu::always_inline]] static void StoreRows(float* output, int64_t stride, const Sums& sums) {
    TENON_UNROLL
    for (int r = 0; r < kRows; ++r) {
      TENON_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        Store(output + v * kLanes, sums[r][v]);
      }
      output = Opaque(output + stride);
    }
  }

  [[gnu::always_inline]] static void Finish(const FloatPass& pass, int64_t row, Sums& sums) {
    if (pass.residual != nullptr) {
      const float* residual = pass.residual + row * pass.residual_stride;
      TENON_UNROLL
      for (int r = 0; r < kRows; ++r) {
        TENON_UNROLL
        for (int v = 0; v < kVectors; ++v) {
          sums[r][v] += Load(residual + v * kLanes);
        }
        residual = Opaque(residual + pass.residual_stride);
      }
    }
    pass.activation.Bound(sums);
    StoreRows(pass.output + row * pass.output_stride, pass.output_stride, sums);
  }

  /// For what needs more registers than all the sums leave: a vector of columns at a time.
  [[gnu::noinline]] static void FinishApart(const FloatPass& pass, int64_t row,
                                            const float* spilled) {
    for (int first = 0; first < kVectors * kLanes; first += kLanes) {
      const int64_t lanes = pass.columns - first;
      Floats sums[kRows][1];
      TENON_UNROLL
      for (int r = 0; r < kRows; ++r) {
        sums[r][0] = Load(spilled + r * kVectors * kLanes + first);
      }
      if (pass.residual != nullptr) {
        PixelCursor residual(pass.residual, row * pass.residual_stride + first,
                             pass.residual_stride);
        TENON_UNROLL
        for (int r = 0; r < kRows; ++r) {
          sums[r][0] += LoadUpTo(residual.Next(), lanes);
        }
      }
      pass.activation.Apply(sums, pass.column + first, lanes);
      PixelCursor output(pass.output, row * pass.output_stride + first, pass.output_stride);
      TENON_UNROLL
      for (int r = 0; r < kRows; ++r) {
        StoreUpTo(output.Next(), sums[r][0], lanes);
      }
    }
  }
};

}  // namespace tenon::cpu::TENON_ISA
