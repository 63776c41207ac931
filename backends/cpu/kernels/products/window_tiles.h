// The tiles of window_gemm.h: up to four vectors wide, and finished four vectors at a time.
#pragma once

#include "cpu/kernels/products/byte_gemm.h"
#include "cpu/kernels/products/four_narrower.h"

namespace tenon::cpu::TENON_ISA {

inline constexpr int kMostWindowVectors = kVectorRegisters >= 32 ? 4 : 2;

#if defined(TENON_MASKS_MEMORY)
inline constexpr bool kMasksStores = true;
#else
inline constexpr bool kMasksStores = false;
#endif

/// Four vectors of weights and a broadcast leave registers for 24 sums.
constexpr int WindowTileRows(int vectors) {
  return vectors == 4 ? 6 : kTileRows;
}

/// The sum of scaled sums, rounded and bounded as if they had been stored, and a residual.
class ResidualSteps {
 public:
  explicit ResidualSteps(const IntegerEpilogue& epilogue)
      : lowest_(SplatInts(kUnitsBits + epilogue.sums.lowest - epilogue.sums.zero_point)),
        highest_(SplatInts(kUnitsBits + epilogue.sums.highest - epilogue.sums.zero_point)),
        sum_scale_(Splat(epilogue.add.a_scale)),
        residual_scale_(Splat(epilogue.add.b_scale)),
        flip_(SplatInts(kUnitsBits | epilogue.add.b.flip)),
        offset_(Splat(kUnits + static_cast<float>(epilogue.add.b.offset))) {}

  /// The residual's bytes are one in each lane.
  [[gnu::always_inline]] Floats operator()(Floats steps, Ints residual) const {
    const Floats centered = reinterpret_cast<Floats>(residual ^ flip_) - offset_;
    // Floats compare with positive bounds as their bits do, and more units compare integers.
    Ints rounded = reinterpret_cast<Ints>(steps + kUnits);
    rounded = rounded > lowest_ ? rounded : lowest_;
    rounded = rounded < highest_ ? rounded : highest_;
    return (reinterpret_cast<Floats>(rounded) - kUnits) * sum_scale_ + centered * residual_scale_;
  }

 private:
  /// Around this float, the last bit is worth one.
  static constexpr float kUnits = 0x1.8p23F;
  static constexpr int32_t kUnitsBits = 0x4B400000;

  Ints lowest_;
  Ints highest_;
  Floats sum_scale_;
  Floats residual_scale_;
  Ints flip_;
  Floats offset_;
};

/// Up to `kMostWindowVectors` vectors of columns, for all the block's rows.
struct WindowPass {
  explicit WindowPass(const Destination& to)
      : narrow(to.residual != nullptr ? to.integers->add.result : to.integers->sums),
        add(*to.integers),
        gives_floats(to.integers->result_size == sizeof(float)) {}

  Wrapping start[kMostWindowVectors];
  /// Pairs of int16: the weights' zero point times -1 and times -128.
  Ints zero_points[kMostWindowVectors];
  Floats scales[kMostWindowVectors];
  FourNarrower narrow;
  ResidualSteps add;
  bool gives_floats;
  ScaledSums<kMostWindowVectors> floats;
  const void* const* windows;
  /// From a window's pointer to each of its quads.
  const int32_t* offsets;
  int64_t quads;
  /// Whether each segment has an even number of them.
  bool pairs_quads;
  const uint8_t* weights;
  int64_t panel_bytes;
  uintptr_t prefetch;
  int64_t prefetch_step;
  /// Pairs of int16: a sum's last seven bits, and the others. Null if the weights have no zero
  /// points.
  const int32_t* row_sums;
  uint8_t* output;
  int64_t output_stride;
  const uint8_t* residual;
  int64_t residual_stride;
  int64_t columns;
  /// Whether a tile can finish its sums in registers: there is no residual, no scale can carry a
  /// sum beyond int32, and a row is one store.
  bool is_plain;
};

/// How rows of `kVectors` fill four vectors. A row of three repeats its last.
template <int kVectors>
struct FourVectors {
  static constexpr int kRows = 4 / kVectors;
  static constexpr int kRowBytes = sizeof(FullBytes) / kRows;

  static constexpr int RowOf(int at) { return at / (4 / kRows); }
  static constexpr int VectorOf(int at) { return Least(at % (4 / kRows), kVectors - 1); }

  template <bool kIsWhole>
  [[gnu::always_inline]] static void StoreRow(uint8_t* target, FullBytes bytes, int row,
                                              int64_t columns) {
    if constexpr (!kIsWhole) {
#if defined(TENON_MASKS_MEMORY)
      StoreFirstBytes(target, PartOf<kRowBytes>(bytes, row), columns);
#else
      StoreUpTo(target, PartOf<kRowBytes>(bytes, row), columns);
#endif
    } else if constexpr (kVectors == 3) {
      Store(target, PartOf<kByteLanes>(bytes, 0));
      Store(target + kByteLanes, PartOf<kLanes>(bytes, 2));
    } else {
      Store(target, PartOf<kRowBytes>(bytes, row));
    }
  }
};

/// Finishes some rows of sums from memory.
template <int kVectors, bool kIsWhole, bool kAdds>
[[gnu::noinline, gnu::flatten]] void FinishWindowSums(const WindowPass& pass, const Ints* sums,
                                                      int64_t first_row, int64_t rows) {
  using Four = FourVectors<kVectors>;
  const FourNarrower narrow = pass.narrow;
  const ResidualSteps add = pass.add;
  Floats scales[kVectors];
  LoadVectors(pass.scales, scales);
  const int64_t columns = pass.columns;
  const int64_t residual_stride = pass.residual_stride;
  const uint8_t* residual = kAdds ? pass.residual + first_row * residual_stride : nullptr;
  PixelCursor output(pass.output, first_row * pass.output_stride, pass.output_stride);
  for (int64_t row = 0; row < rows; row += Four::kRows) {
    Floats steps[4];
    TENON_UNROLL
    for (int at = 0; at < 4; ++at) {
      const int64_t r = Four::RowOf(at) == 0 ? row : Least(row + Four::RowOf(at), rows - 1);
      const int v = Four::VectorOf(at);
      steps[at] = ToFloats(sums[r * kVectors + v]) * scales[v];
      if constexpr (kAdds) {
        const uint8_t* bytes = residual + r * residual_stride + v * kLanes;
        steps[at] = add(steps[at],
                        WidenLow(kIsWhole || v + 1 < kVectors ? LoadHalf(bytes)
                                                              : LoadUpTo(bytes, columns % kLanes)));
      }
    }
    const FullBytes bytes = InVectorOrder(narrow(steps));
    TENON_UNROLL
    for (int r = 0; r < Four::kRows; ++r) {
      if (r == 0 || row + r < rows) {
        Four::template StoreRow<kIsWhole>(output.Next(), bytes, r, columns);
      }
    }
  }
}

template <int kRows, int kVectors>
struct WindowTiles {
  using Sums = Ints[kRows][kVectors];
  using Four = FourVectors<kVectors>;

  [[gnu::noinline, gnu::flatten]] static void Run(WindowPass& pass, int64_t first_row,
                                                  int64_t count) {
    for (int64_t row = first_row; count > 0; --count, row += kRows) {
      Sums sums;
      Begin(*Opaque(&pass), row, sums);
      if (kVectors == 1 && kMostWindowVectors == 4 && pass.pairs_quads) {
        AccumulatePairs(pass, row, sums);
      } else {
        Accumulate(pass, row, sums);
      }
      if (pass.is_plain) {
        FinishInRegisters(*Opaque(&pass), row, sums);
      } else {
        FinishFromMemory(pass, row, sums);
      }
    }
  }

  [[gnu::always_inline]] static void Begin(const WindowPass& pass, int64_t row, Sums& sums) {
    if (pass.residual != nullptr) {
      PixelCursor residual(pass.residual, row * pass.residual_stride, pass.residual_stride);
      TENON_UNROLL
      for (int r = 0; r < kRows; ++r) {
        __builtin_prefetch(residual.Next());
      }
    }
    if (pass.row_sums == nullptr) {
      ForEachSum(sums,
                 [&](Ints& sum, int /*r*/, int v) { sum = reinterpret_cast<Ints>(pass.start[v]); });
    } else {
      ForEachSum(sums, [&](Ints& sum, int r, int v) {
        sum = AddPairProducts(reinterpret_cast<Ints>(pass.start[v]), pass.zero_points[v],
                              SplatInts(pass.row_sums[row + r]));
      });
    }
  }

  [[gnu::always_inline]] static void Accumulate(WindowPass& pass, int64_t row, Sums& sums) {
    const uint8_t* windows[kRows];
    TENON_UNROLL
    for (int r = 0; r < kRows; ++r) {
      windows[r] = static_cast<const uint8_t*>(pass.windows[row + r]);
    }
    const uint8_t* weights = pass.weights;
    const int64_t panel_bytes = pass.panel_bytes;
    const int32_t* offset = pass.offsets;
    const int32_t* const end = offset + pass.quads;
    uintptr_t prefetch = pass.prefetch;
    const int64_t prefetch_step = pass.prefetch_step;
    do {
      // A narrower tile has the last of the weights.
      if constexpr (kVectors == kMostWindowVectors && kRows > 1) {
        Prefetch(prefetch);
        prefetch += prefetch_step;
      }
      const int64_t k = *offset;
      Ints panel[kVectors];
      TENON_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        panel[v] = Load<Ints>(weights + v / 2 * panel_bytes + v % 2 * sizeof(Ints));
      }
      TENON_UNROLL
      for (int r = 0; r < kRows; ++r) {
        AddToSums(sums[r], SplatInts(Load<int32_t>(windows[r] + k)), panel);
      }
      weights = Opaque(weights + kQuadBytes);
    } while (++offset != end);
    pass.prefetch = prefetch;
  }

  /// One vector wide, a tile would load a broadcast for every multiplication. So it broadcasts two
  /// quads at once, to two vectors in which each column has two lanes.
  [[gnu::always_inline]] static void AccumulatePairs(const WindowPass& pass, int64_t row,
                                                     Sums& sums) {
    using Pairs = WordVector<sizeof(Ints)>::Type;
    const uint8_t* windows[kRows];
    Ints halves[kRows][2];
    TENON_UNROLL
    for (int r = 0; r < kRows; ++r) {
      windows[r] = static_cast<const uint8_t*>(pass.windows[row + r]);
      halves[r][0] = halves[r][1] = Ints{};
    }
    const Ints lanes = LaneNumbers();
    const Ints zipped = (lanes & ~3) + (lanes & 2) / 2 + (lanes & 1) * kLanes;
    const uint8_t* weights = pass.weights;
    const int32_t* offset = pass.offsets;
    const int32_t* const end = offset + pass.quads;
    do {
      const int64_t k = *offset;
      const Ints first = Load<Ints>(weights);
      const Ints second = Load<Ints>(weights + kQuadBytes);
      const Ints panel[] = {Shuffled(first, second, zipped), Shuffled(first, second, zipped + 2)};
      TENON_UNROLL
      for (int r = 0; r < kRows; ++r) {
        const auto input = reinterpret_cast<Ints>(Load<uint64_t>(windows[r] + k) + Pairs{});
        AddToSums(halves[r], input, panel);
      }
      weights = Opaque(weights + 2 * kQuadBytes);
    } while ((offset += 2) != end);
    const Ints even = (lanes & ~3) + (lanes & 1) * 2 + (lanes & 2) / 2 * kLanes;
    TENON_UNROLL
    for (int r = 0; r < kRows; ++r) {
      const auto take = [&](Ints places) {
        return reinterpret_cast<Wrapping>(Shuffled(halves[r][0], halves[r][1], places));
      };
      sums[r][0] = reinterpret_cast<Ints>(reinterpret_cast<Wrapping>(sums[r][0]) + take(even) +
                                          take(even + 1));
    }
  }

  template <int kCount>
  [[gnu::always_inline]] static void AddToSums(Ints (&sums)[kCount], Ints input,
                                               const Ints (&panel)[kCount]) {
    TENON_UNROLL
    for (int v = 0; v < kCount; ++v) {
      // By value, or g++ would keep the sums in memory.
      Ints sum = sums[v];
      AddByteProducts(sum, input, panel[v]);
      sums[v] = sum;
    }
  }

  [[gnu::always_inline]] static void FinishInRegisters(const WindowPass& pass, int64_t row,
                                                       const Sums& sums) {
    const FourNarrower narrow = pass.narrow;
    FullBytes bytes[DivideRoundingUp(kRows, Four::kRows)];
    TENON_UNROLL
    for (int first = 0; first < kRows; first += Four::kRows) {
      Floats steps[4];
      TENON_UNROLL
      for (int at = 0; at < 4; ++at) {
        const int v = Four::VectorOf(at);
        steps[at] = ToFloats(sums[Least(first + Four::RowOf(at), kRows - 1)][v]) * pass.scales[v];
      }
      bytes[first / Four::kRows] = InVectorOrder(narrow.OfSmall(steps));
    }
    PixelCursor output(pass.output, row * pass.output_stride, pass.output_stride);
    const int64_t columns = pass.columns;
    if (!kMasksStores || columns == kVectors * kLanes) {
      TENON_UNROLL
      for (int r = 0; r < kRows; ++r) {
        Four::template StoreRow<true>(output.Next(), bytes[r / Four::kRows], r % Four::kRows, 0);
      }
    } else {
      TENON_UNROLL
      for (int r = 0; r < kRows; ++r) {
        Four::template StoreRow<false>(output.Next(), bytes[r / Four::kRows], r % Four::kRows,
                                       columns);
      }
    }
  }

  [[gnu::always_inline]] static void FinishFromMemory(const WindowPass& pass, int64_t row,
                                                      Sums& sums) {
    Ints stored[kRows * kVectors];
    ForEachSum(sums, [&](Ints sum, int r, int v) { stored[r * kVectors + v] = sum; });
    const bool is_whole = pass.columns == kVectors * kLanes;
    if (pass.gives_floats) {
      pass.floats.Finish<kVectors>(reinterpret_cast<int32_t*>(stored), row, kRows);
    } else if (pass.residual != nullptr) {
      (is_whole ? FinishWindowSums<kVectors, true, true>
                : FinishWindowSums<kVectors, false, true>)(pass, stored, row, kRows);
    } else {
      (is_whole ? FinishWindowSums<kVectors, true, false>
                : FinishWindowSums<kVectors, false, false>)(pass, stored, row, kRows);
    }
  }
};

}  // namespace tenon::cpu::TENON_ISA
