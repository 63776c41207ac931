// Integer products whose sums may not fit in int32: data and weights of 8 or 16 bits, any depth,
// and any kind of result. Runs of products that cannot overflow are summed in int32 and then added
// to totals of 64 bits.
//
// A 16-bit weight is two planes of bytes, the high one first, each with that byte of the offset.
#pragma once

#include "cpu/kernels/products/pair_gemm.h"
#include "cpu/kernels/rows/channelwise.h"
#include "cpu/kernels/rows/short_rows.h"

namespace tenon::cpu::TENON_ISA {

/// An int16 times a centered byte, four times for each quad, stays below 2^31 over this many.
inline constexpr int64_t kSafeQuads = 64;
/// The same for single products whose first factor is a centered 16-bit value.
inline constexpr int kSafeTaps = 128;
static_assert(kSafeQuads <= kPieceQuads);

/// One row of a panel. Unsigned, so that a bias may make it wrap.
struct Totals {
  uint64_t lanes[kPanelWidth];
};

[[gnu::always_inline]] inline void AddToTotals(Totals& totals, const void* sums, int shift) {
  int32_t lanes[kPanelWidth];
  std::memcpy(lanes, sums, sizeof(lanes));
  for (int lane = 0; lane < kPanelWidth; ++lane) {
    totals.lanes[lane] += static_cast<uint64_t>(int64_t{lanes[lane]}) << shift;
  }
}

inline Totals LoadWideBias(const Destination& to, int64_t column, int64_t columns) {
  Totals bias{};
  for (int64_t lane = 0; to.bias != nullptr && lane < columns; ++lane) {
    bias.lanes[lane] = to.integers->bias_size == sizeof(int64_t)
                           ? static_cast<const int64_t*>(to.bias)[column + lane]
                           : static_cast<const int32_t*>(to.bias)[column + lane];
  }
  return bias;
}

/// Stores `rows` totals, each plus `common`, and may overwrite them.
inline void FinishTotals(Totals* totals, const Totals common, int64_t rows, int64_t column,
                         int64_t columns, const Destination& to) {
  const IntegerEpilogue epilogue = *to.integers;
  const Halves<Floats> scales = LoadHalves<Floats>(to.factors, column, columns);
  const int size = epilogue.result_size;
  // Bytes take the totals' place, where a residual may be added to them.
  auto* output = size == 1 ? reinterpret_cast<uint8_t*>(totals)
                           : static_cast<uint8_t*>(to.output) + column * size;
  const int64_t stride = size == 1 ? kPanelWidth : to.output_stride * size;
  for (int64_t row = 0; row < rows; ++row, output += stride) {
    int32_t low[kPanelWidth];
    uint64_t beyond = 0;
    for (int lane = 0; lane < kPanelWidth; ++lane) {
      const uint64_t total = totals[row].lanes[lane] + common.lanes[lane];
      low[lane] = static_cast<int32_t>(total);
      beyond |= (total + 0x80000000U) >> 32;
    }
    const auto sums = LoadBoth<Ints>(low);
    if (epilogue.keeps_sums) {
      const Halves<Floats> bits{reinterpret_cast<Floats>(sums.low),
                                reinterpret_cast<Floats>(sums.high)};
      StoreNumbers(output, size, {}, bits, columns);
      continue;
    }
    Halves<Floats> steps = Scale(sums, scales);
    if (beyond != 0) {
      float rounded[kPanelWidth];
      for (int lane = 0; lane < kPanelWidth; ++lane) {
        rounded[lane] =
            static_cast<float>(static_cast<int64_t>(totals[row].lanes[lane] + common.lanes[lane]));
      }
      steps = {Load(rounded) * scales.low, Load(rounded + kLanes) * scales.high};
    }
    StoreNumbers(output, size, epilogue.sums, steps, columns);
  }
  if (size == 1) {
    FinishBytes(reinterpret_cast<const uint8_t*>(totals), rows, column, columns, to);
  }
}

/// For each panel, packs one plane after another as a matrix of bytes.
template <int kPlanes, auto kPack, auto kPackedBytes>
void PackPlanes(const WeightMatrix& weights, std::byte* packed) {
  ByteFormat formats[kPanelWidth];
  for (int64_t column = 0; column < weights.columns; column += kPanelWidth) {
    AllowStopAtPart(column / kPanelWidth, kPanelWidth * weights.depth);
    const int64_t columns = Least(kPanelWidth, weights.columns - column);
    const auto* first =
        static_cast<const uint8_t*>(weights.data) + column * weights.column_stride * kPlanes;
    for (int byte = kPlanes - 1; byte >= 0;
         --byte, packed += kPackedBytes(columns, weights.depth)) {
      for (int64_t lane = 0; lane < columns; ++lane) {
        const ByteFormat whole = weights.formats[column + lane];
        formats[lane] = {byte == kPlanes - 1 ? whole.flip : uint8_t{0},
                         (whole.offset >> 8 * byte) & 0xFF};
      }
      kPack({first + byte, columns, weights.depth, weights.column_stride * kPlanes,
             weights.depth_stride * kPlanes, formats},
            packed);
    }
  }
}

/// Copies 16-bit rows as int16. A centered value may not fit, so this returns the zero point that
/// they still have.
inline int32_t CopyShortRows(const GemmBlock& block, int16_t* rows) {
  const ByteFormat format = block.destination.integers->input;
  const auto flip = static_cast<int16_t>((format.flip << 8) ^ 0x8000);
  const int64_t count = block.segment_depth;
  ForEachSegment<4>(block, rows, [=](const uint8_t* source, int16_t* target) {
    int64_t k = 0;
    for (; k + kPanelWidth <= count; k += kPanelWidth) {
      Store(target + k, Load<Shorts>(source + 2 * k) ^ flip);
    }
    for (; k < count; ++k) {
      Store(target + k, static_cast<int16_t>(Load<int16_t>(source + 2 * k) ^ flip));
    }
  });
  return format.offset - 0x8000;
}

/// Adds one plane's products to the rows' totals, and what the rows' zero point changes to
/// `common`.
inline void MultiplyPlane(PairPass pass, const GemmBlock& block, int64_t columns,
                          const uint8_t* panel, int shift, int32_t zero_point, Totals* totals,
                          Totals& common) {
  auto* widened = const_cast<int32_t*>(pass.weights);
  const RowTiles tiles(block.rows);
  const int64_t quads = pass.input_stride / 2;
  pass.prefetch_step = DivideRoundingUp(kQuadBytes, tiles.count);
  for (int64_t done = 0; done < quads; done += pass.quads, pass.inputs += 2 * pass.quads) {
    pass.quads = Least(quads - done, kSafeQuads);
    WidenPiece(panel, done, pass.quads, widened);
    if (zero_point != 0) {
      Ints excess[2] = {};
      for (int64_t pair = 0; pair < 2 * pass.quads; ++pair) {
        const int32_t* weights = widened + pair * kPanelWidth;
        AddSharedPairs(excess, reinterpret_cast<Ints>(SplatShorts(zero_point))[0],
                       Load<Ints>(weights), Load<Ints>(weights + kLanes));
      }
      const Halves<Ints> negated{-excess[0], -excess[1]};
      AddToTotals(common, &negated, shift);
    }
    pass.prefetch =
        reinterpret_cast<uintptr_t>(panel + kPanelHeaderBytes + (done + pass.quads) * kQuadBytes);
    RunTiles<PairTiles>(tiles, columns, pass);
    for (int64_t row = 0; row < block.rows; ++row) {
      AddToTotals(totals[row], pass.target.sums + row * kPanelWidth, shift);
    }
  }
}

/// The totals come first, and then what the 8-bit GEMM needs.
inline size_t WideScratchBytes(int64_t rows, int64_t depth) {
  return rows * sizeof(Totals) + PairScratchBytes(rows, depth);
}

inline void RunWideGemm(const GemmBlock& block, int planes) {
  const Destination& to = block.destination;
  const int64_t depth = block.segments * block.segment_depth;
  auto* totals = reinterpret_cast<Totals*>(block.scratch);
  std::byte* scratch = block.scratch + block.rows * sizeof(Totals);
  const PairScratch parts(block.rows, depth);
  auto* inputs = reinterpret_cast<int16_t*>(scratch + parts.inputs);
  int32_t zero_point = 0;
  if (to.integers->input_size == 1) {
    WidenRows(block, inputs);
  } else {
    zero_point = CopyShortRows(block, inputs);
  }
  const int32_t zeros[kPanelWidth] = {};
  WidenedPiece widened;
  const PairPass pass{.inputs = reinterpret_cast<const int32_t*>(inputs),
                      .input_stride = 2 * DivideRoundingUp(depth, 4),
                      .weights = widened.pairs,
                      .initial = zeros,
                      .initial_stride = 0,
                      .target = SumTarget(reinterpret_cast<int32_t*>(scratch))};
  for (int64_t column = block.first_column; column < block.end_column; column += kPanelWidth) {
    const int64_t columns = Least(kPanelWidth, block.end_column - column);
    std::memset(totals, 0, block.rows * sizeof(Totals));
    Totals common = LoadWideBias(to, column, columns);
    for (int plane = 0; plane < planes; ++plane) {
      const uint8_t* panel = reinterpret_cast<const uint8_t*>(block.weights) +
                             (column / kPanelWidth * planes + plane) * PairPanelBytes(depth);
      MultiplyPlane(pass, block, columns, panel, 8 * (planes - 1 - plane), zero_point, totals,
                    common);
    }
    FinishTotals(totals, common, block.rows, column, columns, to);
  }
}

template <int kPlanes>
inline constexpr GemmKernel kWideGemm{
    kTileRows,
    kPanelWidth,
    [](int64_t columns, int64_t depth) { return kPlanes * PairPackedBytes(columns, depth); },
    PackPlanes<kPlanes, PackPairPanels, PairPackedBytes>,
    WideScratchBytes,
    [](const GemmBlock& block) { RunWideGemm(block, kPlanes); }};

/// Adds one plane's products for the window whose first tap is at (`top`, `left`).
inline void SumWindow(const DepthwiseBlock& block, const int32_t* weights, int64_t channel,
                      int64_t top, int64_t left, int shift, Totals& totals) {
  const DepthwiseShape& shape = *block.shape;
  const IntegerEpilogue& epilogue = *block.destination.integers;
  Halves<Ints> sums{};
  int taps = 0;
  for (int64_t tap_row = 0; tap_row < shape.y.kernel; ++tap_row) {
    const int64_t y = top + tap_row * shape.y.dilation;
    for (int64_t tap = 0; y >= 0 && y < shape.y.input && tap < shape.x.kernel; ++tap) {
      const int64_t x = left + tap * shape.x.dilation;
      if (x < 0 || x >= shape.x.input) {
        continue;
      }
      const int64_t offset =
          y % block.ring_rows * block.row_stride + x * block.pixel_stride + channel;
      const Halves<Ints> data =
          LoadCentered(static_cast<const uint8_t*>(block.image) + offset * epilogue.input_size,
                       epilogue.input_size, epilogue.input, block.end_channel - channel);
      const int32_t* factors = weights + (tap_row * shape.x.kernel + tap) * kPanelWidth;
      sums = {sums.low + data.low * Load<Ints>(factors),
              sums.high + data.high * Load<Ints>(factors + kLanes)};
      if (++taps % kSafeTaps == 0) {
        const Halves<Ints> full = sums;
        AddToTotals(totals, &full, shift);
        sums = Halves<Ints>{};
      }
    }
  }
  const Halves<Ints> last = sums;
  AddToTotals(totals, &last, shift);
}

inline void RunWideDepthwise(const DepthwiseBlock& block, int planes) {
  const DepthwiseShape& shape = *block.shape;
  const int64_t plane_size = shape.y.kernel * shape.x.kernel * kPanelWidth;
  auto* totals = reinterpret_cast<Totals*>(block.scratch);
  for (int64_t row = block.first_row; row < block.end_row; ++row) {
    Destination to = block.destination;
    to.output = static_cast<uint8_t*>(to.output) + (row - block.first_row) * shape.x.output *
                                                       to.output_stride * to.integers->result_size;
    for (int64_t channel = block.first_channel; channel < block.end_channel;
         channel += kPanelWidth) {
      const int32_t* weights = reinterpret_cast<const int32_t*>(block.weights) +
                               channel / kPanelWidth * planes * plane_size;
      std::memset(totals, 0, shape.x.output * sizeof(Totals));
      for (int plane = 0; plane < planes; ++plane) {
        for (int64_t pixel = 0; pixel < shape.x.output; ++pixel) {
          SumWindow(
              block, weights + plane * plane_size, channel, row * shape.y.stride - shape.y.padding,
              pixel * shape.x.stride - shape.x.padding, 8 * (planes - 1 - plane), totals[pixel]);
        }
      }
      const int64_t channels = Least(kPanelWidth, block.end_channel - channel);
      FinishTotals(totals, LoadWideBias(to, channel, channels), shape.x.output, channel, channels,
                   to);
    }
  }
}

/// Its weights are centered, and packed as [blocks of channels][planes][taps][kPanelWidth] int32.
template <int kPlanes>
inline constexpr DepthwiseKernel kWideDepthwise{
    kPanelWidth,
    [](const DepthwiseShape& shape) {
      return kPlanes * FloatPackedBytes(shape.channels, shape.y.kernel * shape.x.kernel);
    },
    [](const DepthwiseShape& /*shape*/, const WeightMatrix& weights, std::byte* packed) {
      PackPlanes<kPlanes, PackCenteredPanels, FloatPackedBytes>(weights, packed);
    },
    [](const DepthwiseShape& shape) -> size_t { return shape.x.output * sizeof(Totals); },
    [](const DepthwiseBlock& block) { RunWideDepthwise(block, kPlanes); }};

}  // namespace tenon::cpu::TENON_ISA
