// The 8-bit convolution of the sets that have VNNI. A row of the GEMM is a window of a staged
// image: one pointer, and offsets that all rows share. Weights and zero points are as in
// byte_gemm.h.
#pragma once

#include "cpu/kernels/products/window_staging.h"
#include "cpu/kernels/products/window_tiles.h"

namespace tenon::cpu::TENON_ISA {

/// `Packing` is the `ByteGemm` whose weights it reads.
template <class Packing>
class WindowGemm {
 public:
  static size_t ScratchBytes(int64_t rows, int64_t depth) {
    return RowSumsAt(depth) + (rows + kLanes) * sizeof(int32_t);
  }

  static void Run(const GemmBlock& block) {
    const Destination& to = block.destination;
    const int64_t depth = block.segments * block.segment_depth;
    auto* const offsets = reinterpret_cast<int32_t*>(block.scratch);
    ListQuadOffsets(block, offsets);
    WindowPass pass(to);
    pass.windows = block.pointers;
    pass.offsets = offsets;
    pass.quads = depth / 4;
    pass.pairs_quads = block.segment_depth % 8 == 0 && depth >= kLeastPairedDepth;
    pass.panel_bytes = Packing::PackedBytes(kPanelWidth, depth) - Packing::PackedBytes(0, depth);
    pass.output_stride = to.output_stride;
    pass.residual_stride = to.residual_stride;
    pass.row_sums = nullptr;
    if (Load<bool>(block.weights)) {
      auto* const row_sums = reinterpret_cast<int32_t*>(block.scratch + RowSumsAt(depth));
      SumWindows(block, offsets, row_sums);
      pass.row_sums = row_sums;
    }
    for (int64_t column = block.first_column; column < block.end_column; column += kColumns) {
      pass.columns = Least(kColumns, block.end_column - column);
      pass.weights = reinterpret_cast<const uint8_t*>(block.weights) +
                     Packing::PackedBytes(column, depth) + sizeof(BytePanelHeader);
      MultiplyColumns(block, column, pass);
    }
  }

 private:
  static constexpr int kColumns = kMostWindowVectors * kLanes;
  /// A shorter sum would not repay the adding of its halves.
  static constexpr int64_t kLeastPairedDepth = 64;

  /// The offsets come first in the scratch.
  static int64_t RowSumsAt(int64_t depth) { return depth + sizeof(Ints); }

  /// The sum of each window's bytes, as `WindowPass` has them. It stores whole vectors.
  [[gnu::noinline, gnu::flatten]] static void SumWindows(const GemmBlock& block,
                                                         const int32_t* offsets,
                                                         int32_t* row_sums) {
    const int64_t quads = block.segment_depth / 4;
    const int64_t rows = block.rows;
    for (int64_t first = 0; first < rows; first += kLanes) {
      const void* const* windows = block.pointers + first;
      const void* last_windows[kLanes];
      if (rows - first < kLanes) {
        for (int r = 0; r < kLanes; ++r) {
          last_windows[r] = windows[Least(r, rows - 1 - first)];
        }
        windows = last_windows;
      }
      Ints sums[kLanes];
      TENON_UNROLL
      for (Ints& sum : sums) {
        sum = Ints{};
      }
      for (int64_t segment = 0; segment < block.segments; ++segment) {
        const auto add = [&](int64_t quad, int64_t count) {
          const int64_t k = offsets[segment * quads + quad];
          TENON_UNROLL
          for (int r = 0; r < kLanes; ++r) {
            const void* words = static_cast<const uint8_t*>(windows[r]) + k;
            Ints sum = sums[r];
            AddByteProducts(
                sum, reinterpret_cast<Ints>(LoadUpTo(static_cast<const float*>(words), count)),
                SplatInts(0x01010101));
            sums[r] = sum;
          }
        };
        int64_t quad = 0;
        for (; quad + kLanes <= quads; quad += kLanes) {
          add(quad, kLanes);
        }
        if (quad < quads) {
          add(quad, quads & (kLanes - 1));
        }
      }
      Floats totals[kLanes];
      TENON_UNROLL
      for (int r = 0; r < kLanes; ++r) {
        totals[r] = ToFloats(sums[r]);
      }
      const Ints total = RoundToInts(SumOfEach(totals));
      Store(row_sums + first, (total & 127) | total >> 7 << 16);
    }
  }

  /// With tiles that are as narrow as the columns allow.
  template <int kVectors = kMostWindowVectors>
  static void MultiplyColumns(const GemmBlock& block, int64_t column, WindowPass& pass) {
    if constexpr (kVectors > 1) {
      if (pass.columns <= (kVectors - 1) * kLanes) {
        return MultiplyColumns<kVectors - 1>(block, column, pass);
      }
    }
    const Destination& to = block.destination;
    const auto zero_point = static_cast<uint32_t>(to.integers->input.offset);
    Floats largest{};
    TENON_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      const auto* header =
          reinterpret_cast<const BytePanelHeader*>(pass.weights + v / 2 * pass.panel_bytes) - 1;
      const auto load = [&](const void* words) {
        return LoadUpTo(static_cast<const float*>(words) + column + v * kLanes,
                        v + 1 < kVectors ? kLanes : pass.columns - v * kLanes);
      };
      const auto bias = reinterpret_cast<Wrapping>(to.bias != nullptr ? load(to.bias) : Floats{});
      pass.start[v] = bias - header->centered_sums[v % 2] * zero_point;
      if (pass.row_sums != nullptr) {
        const Wrapping negated = -header->zero_points[v % 2];
        pass.zero_points[v] = reinterpret_cast<Ints>((negated & 0xFFFF) | negated << 23);
      }
      pass.scales[v] = load(to.factors);
      largest = Max(largest, pass.scales[v]);
    }
    pass.output = static_cast<uint8_t*>(to.output) + column;
    pass.residual =
        to.residual != nullptr ? static_cast<const uint8_t*>(to.residual) + column : nullptr;
    pass.is_plain = (kMasksStores || pass.columns == kVectors * kLanes) && to.residual == nullptr &&
                    !AnyLess(Splat(0.5F), largest);
    if (pass.gives_floats) {
      pass.floats.Begin(to, column, pass.columns);
      pass.residual = nullptr;
      pass.is_plain = false;
    }
    constexpr int kRows = WindowTileRows(kVectors);
    if (block.rows <= kRows) {
      pass.prefetch = reinterpret_cast<uintptr_t>(pass.weights);
      pass.prefetch_step = 0;
      return RunTilesOfHeight<WindowTiles, kVectors, kRows>(block.rows, pass, 0, 1);
    }
    const RowTiles tiles(block.rows, kRows);
    pass.prefetch = reinterpret_cast<uintptr_t>(pass.weights) + kVectors / 2 * pass.panel_bytes;
    pass.prefetch_step = DivideRoundingUp(kVectors * sizeof(Ints), tiles.count);
    if (tiles.taller != 0) {
      RunTilesOfHeight<WindowTiles, kVectors, kRows>(tiles.height + 1, pass, 0, tiles.taller);
    }
    RunTilesOfHeight<WindowTiles, kVectors, kRows>(
        tiles.height, pass, tiles.taller * (tiles.height + 1), tiles.count - tiles.taller);
  }

 public:
  static constexpr WindowKernel kKernel{
      {WindowTileRows(kMostWindowVectors), kColumns, Packing::PackedBytes, Packing::Pack,
       ScratchBytes, Run, kPanelWidth, Packing::FinishParts},
      StageRows};
};

}  // namespace tenon::cpu::TENON_ISA
