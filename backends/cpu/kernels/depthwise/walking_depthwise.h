// The float depthwise convolution for square windows. One vector of channels walks along a few
// output rows at once, and each column of inputs goes into all the sums that it belongs to. An
// input is thus loaded once or twice, where a tile of one row loads it for every row of the window,
// mostly from the second-level cache.
//
// It reads the weights as sliding_depthwise.h packs them. A sum takes its taps column by column,
// however many rows are walked together.
#pragma once

#include "cpu/kernels/depthwise/float_depthwise.h"

namespace tenon::cpu::TENON_ISA {

/// The input rows under the most output rows of a walk.
inline constexpr int kMostWalkedInputs = 12;

/// Some output rows of one image.
struct Walk {
  /// From channel 0 of the first pixel. Null for a row of padding.
  const float* rows[kMostWalkedInputs];
  int64_t pixel_stride;
  SlidingAxis x;
  const Floats* weights;
  const float* bias;
  float* output;
  int64_t output_stride;
  TileActivation activation;
  /// A walk takes a line from each of many pixels, which no processor fetches ahead by itself. From
  /// these addresses, unless they are zero, its steps ask for the rows of the next walk in order.
  uintptr_t inputs_ahead;
  uintptr_t outputs_ahead;
};

/// `kWhole` is for whole vectors of channels.
template <int kSize, int kStride, int kRows, bool kWhole>
struct Walker {
  static constexpr int kInputs = (kRows - 1) * kStride + kSize;
  /// The columns of results that one column of inputs belongs to, at most.
  static constexpr int kOpen = DivideRoundingUp(kSize, kStride);
  static constexpr bool kHoldsWeights =
      kOpen * kRows + kInputs + kSize * kSize + 3 <= kVectorRegisters;
  /// The newest column first.
  using Sums = Floats[kOpen][kRows];
  using Weights = Floats[kSize * kSize];

  /// Adds the inputs at `offset` in their rows, which are under the taps `kPhase` + n `kStride`.
  template <int kPhase>
  [[gnu::always_inline]] static void AddColumn(const float* const (&rows)[kInputs], int64_t offset,
                                               int64_t lanes, const Floats* weights, Sums& sums) {
    Floats inputs[kInputs];
    TENON_UNROLL
    for (int row = 0; row < kInputs; ++row) {
      inputs[row] = Floats{};
      if (rows[row] != nullptr) [[likely]] {
        inputs[row] = LoadUpTo(rows[row] + offset, lanes);
      }
    }
    TENON_UNROLL
    for (int y = 0; y < kSize; ++y) {
      TENON_UNROLL
      for (int x = kPhase; x < kSize; x += kStride) {
        const Floats weight = weights[y * kSize + x];
        TENON_UNROLL
        for (int row = 0; row < kRows; ++row) {
          AddProduct(sums[x / kStride][row], inputs[row * kStride + y], weight);
        }
      }
    }
  }

  template <int kVectors>
  [[gnu::always_inline]] static void Fetch(uintptr_t& address) {
    if (address != 0) {
      PrefetchLines<DivideRoundingUp(kVectors * sizeof(Floats), kCacheLine)>(address);
      address += kVectors * sizeof(Floats);
    }
  }

  [[gnu::always_inline]] static void WalkChannels(Walk& walk, int64_t channel, int64_t lanes) {
    const float* rows[kInputs];
    TENON_UNROLL
    for (int row = 0; row < kInputs; ++row) {
      rows[row] = walk.rows[row];
    }
    const Floats* weights = walk.weights + static_cast<uint64_t>(channel) / kLanes * kSize * kSize;
    Weights held;
    if constexpr (kHoldsWeights) {
      LoadVectors(weights, held);
    }
    const Floats bias = walk.bias == nullptr ? Floats{} : LoadUpTo(walk.bias + channel, lanes);
    Sums sums;
    ForEachSum(sums, [bias](Floats& sum, int, int) { sum = bias; });
    const auto width = static_cast<uint64_t>(walk.x.input);
    const int64_t pixel_stride = walk.pixel_stride;
    const int64_t row_stride = walk.x.output * walk.output_stride;
    uint64_t column = -walk.x.padding;
    int64_t offset = channel - walk.x.padding * pixel_stride;
    float* output = walk.output + channel;
    for (int64_t pixel = 1 - kOpen; pixel < walk.x.output; ++pixel) {
      const Floats* taps = kHoldsWeights ? held : Opaque(weights);
      if (column++ < width) [[likely]] {
        AddColumn<0>(rows, offset, lanes, taps, sums);
      }
      offset += pixel_stride;
      if constexpr (kStride == 2) {
        if (column++ < width) [[likely]] {
          AddColumn<1>(rows, offset, lanes, taps, sums);
        }
        offset += pixel_stride;
      }
      if (pixel >= 0) [[likely]] {
        Floats results[kRows][1];
        TENON_UNROLL
        for (int row = 0; row < kRows; ++row) {
          results[row][0] = sums[kOpen - 1][row];
        }
        Opaque(&walk)->activation.Apply(results, channel, lanes);
        PixelCursor cursor(output, 0, row_stride);
        TENON_UNROLL
        for (const auto& result : results) {
          StoreUpTo(cursor.Next(), result[0], lanes);
        }
        output += walk.output_stride;
        Fetch<kRows * kStride * kStride>(walk.inputs_ahead);
        Fetch<kRows>(walk.outputs_ahead);
      }
      TENON_UNROLL
      for (int row = 0; row < kRows; ++row) {
        TENON_UNROLL
        for (int open = kOpen - 1; open > 0; --open) {
          sums[open][row] = sums[open - 1][row];
        }
        sums[0][row] = bias;
      }
    }
  }

  [[gnu::noinline, gnu::flatten]] static void Run(Walk& walk, int64_t first_channel,
                                                  int64_t end_channel) {
    for (int64_t channel = first_channel; channel < end_channel; channel += kLanes) {
      WalkChannels(walk, channel, kWhole ? kLanes : end_channel & (kLanes - 1));
    }
  }
};

/// The most rows whose sums and inputs leave a few registers free.
constexpr int MostWalkedRows(int size, int stride) {
  const int64_t open = DivideRoundingUp(size, stride);
  return Most(1, Least(4, (kVectorRegisters - 3 - size + stride) / (open + stride)));
}

template <int kSize, int kStride, int kRows = MostWalkedRows(kSize, kStride)>
void WalkRows(Walk& walk, int64_t rows, int64_t first_channel, int64_t end_channel) {
  if constexpr (kRows > 1) {
    if (rows < kRows) {
      return WalkRows<kSize, kStride, kRows - 1>(walk, rows, first_channel, end_channel);
    }
  }
  const int64_t whole_end = end_channel / kLanes * kLanes;
  Walker<kSize, kStride, kRows, true>::Run(walk, first_channel, whole_end);
  if (whole_end < end_channel) {
    Walker<kSize, kStride, kRows, false>::Run(walk, whole_end, end_channel);
  }
}

template <int kSize, int kStride>
void RunWalkingDepthwise(const DepthwiseBlock& block) {
  const SlidingAxis& y = block.shape->y;
  Destination to = block.destination;
  Walk walk{.rows = {},
            .pixel_stride = block.pixel_stride,
            .x = block.shape->x,
            .weights = reinterpret_cast<const Floats*>(block.weights),
            .bias = static_cast<const float*>(to.bias),
            .output = static_cast<float*>(to.output),
            .output_stride = to.output_stride,
            .activation = TileActivation(to),
            .inputs_ahead = 0,
            .outputs_ahead = 0};
  const RowTiles tiles(block.end_row - block.first_row, MostWalkedRows(kSize, kStride));
  for (int64_t tile = 0, first = block.first_row; tile < tiles.count; ++tile) {
    const int64_t rows = tiles.height + (tile < tiles.taller ? 1 : 0);
    for (int64_t input = 0; input < (rows - 1) * kStride + kSize; ++input) {
      const int64_t row = first * kStride - y.padding + input;
      walk.rows[input] =
          row < 0 || row >= y.input
              ? nullptr
              : static_cast<const float*>(block.image) +
                    (row < block.ring_rows ? row : row % block.ring_rows) * block.row_stride;
    }
    const int64_t channels = block.end_channel - block.first_channel;
    const float* last = walk.rows[(rows - 1) * kStride + kSize - 1];
    walk.inputs_ahead = block.streams_input && block.pixel_stride == channels && last != nullptr
                            ? reinterpret_cast<uintptr_t>(last) + block.row_stride * sizeof(float)
                            : 0;
    walk.outputs_ahead = block.streams_output && to.output_stride == channels
                             ? reinterpret_cast<uintptr_t>(walk.output) +
                                   rows * walk.x.output * channels * sizeof(float)
                             : 0;
    WalkRows<kSize, kStride>(walk, rows, block.first_channel, block.end_channel);
    to.output = walk.output;
    FloatTaps(to).FinishApart(to, rows * walk.x.output, block.first_channel, block.end_channel);
    walk.output += rows * walk.x.output * to.output_stride;
    first += rows;
  }
}

/// Walks where that was measured to pay. With 8 lanes a walk uses half of each cache line, and with
/// 4 a quarter.
inline void RunFloatDepthwise(const DepthwiseBlock& block) {
  const DepthwiseShape& shape = *block.shape;
  const auto is = [&](int size, int stride) {
    const auto suits = [&](const SlidingAxis& axis) {
      return axis.kernel == size && axis.stride == stride && axis.dilation == 1;
    };
    return suits(shape.y) && suits(shape.x);
  };
  // Pixels this far apart fall into a few sets of the first-level cache.
  constexpr int64_t kClashingChannels = 256;
  void (*run)(const DepthwiseBlock&) = RunSlidingDepthwise<FloatTaps>;
  if constexpr (kLanes == 16) {
    if (shape.channels % kClashingChannels != 0 || shape.x.input < 8) {
      run = is(3, 1)                          ? RunWalkingDepthwise<3, 1>
            : is(3, 2)                        ? RunWalkingDepthwise<3, 2>
            : is(5, 1)                        ? RunWalkingDepthwise<5, 1>
            : is(5, 2)                        ? RunWalkingDepthwise<5, 2>
            : is(7, 1) && shape.x.input >= 14 ? RunWalkingDepthwise<7, 1>
                                              : run;
    }
  } else if constexpr (kLanes == 8) {
    if (shape.channels < 2 * kLanes) {
      run = is(3, 1) ? RunWalkingDepthwise<3, 1> : is(3, 2) ? RunWalkingDepthwise<3, 2> : run;
    }
  }
  run(block);
}

}  // namespace tenon::cpu::TENON_ISA
