// The 8-bit depthwise convolution of 3x3 windows, in registers. It slides along an output row with
// 64 channels at once. Each new column of the window is interleaved into quads as it is loaded,
// and serves three results. Fewer channels share the vector with those of further output rows.
//
// Unpacking and packing both work within 128 bits, and undo one another. So only the weights and
// scales are permuted, once for a block.
#pragma once

#include "cpu/kernels/products/four_narrower.h"
#include "cpu/kernels/tiling.h"

namespace tenon::cpu::avx512_vnni {

/// A lane for each byte of a vector, in the order of unpacking.
struct UnpackedLanes {
  /// From lanes in the order of the bytes.
  [[gnu::always_inline]] static UnpackedLanes From(const Ints (&x)[4]) {
    const Ints lanes = LaneNumbers();
    const Ints even = lanes / 4 * 8 + lanes % 4;
    const Ints low[] = {Shuffled(x[0], x[1], even), Shuffled(x[2], x[3], even)};
    const Ints high[] = {Shuffled(x[0], x[1], even + 4), Shuffled(x[2], x[3], even + 4)};
    return {{Shuffled(low[0], low[1], even), Shuffled(high[0], high[1], even),
             Shuffled(low[0], low[1], even + 4), Shuffled(high[0], high[1], even + 4)}};
  }

  /// Quads of the three rows' bytes. The fourth byte meets a weight of zero.
  [[gnu::always_inline]] static UnpackedLanes Interleave(__m512i a, __m512i b, __m512i c) {
    const auto shorts = [](__m512i bits) { return reinterpret_cast<Shorts>(bits); };
    const Shorts low[] = {shorts(_mm512_unpacklo_epi8(a, b)), shorts(_mm512_unpacklo_epi8(c, c))};
    const Shorts high[] = {shorts(_mm512_unpackhi_epi8(a, b)), shorts(_mm512_unpackhi_epi8(c, c))};
    return {{PairLow(low[0], low[1]), PairHigh(low[0], low[1]), PairLow(high[0], high[1]),
             PairHigh(high[0], high[1])}};
  }

  Ints vectors[4];
};

/// What the rows of up to 64 channels share.
struct DepthwiseLanes {
  UnpackedLanes weights[3];
  UnpackedLanes zero_points;
  UnpackedLanes start;
  UnpackedLanes scales;
};

/// Up to `kWidth` channels of as many output rows as fill a vector.
template <int kWidth, bool kIsWhole>
class DepthwiseRows {
 public:
  static constexpr int kRows = sizeof(FullBytes) / kWidth;

  /// Past the block's end, its last row is taken again.
  DepthwiseRows(const DepthwiseBlock& block, int64_t first_row, int64_t channel)
      : mask_(kIsWhole ? 0 : FirstLanes(block.end_channel - channel)) {
    const SlidingAxis& y = block.shape->y;
    const auto* image = static_cast<const uint8_t*>(block.image) + channel;
    TENON_UNROLL
    for (int at = 0; at < kRows; ++at) {
      const int64_t line = Least(first_row + at, block.end_row - 1);
      outputs_[at] =
          static_cast<uint8_t*>(block.destination.output) + channel +
          (line - block.first_row) * block.shape->x.output * block.destination.output_stride;
      TENON_UNROLL
      for (int tap = 0; tap < 3; ++tap) {
        // A row of padding reads the image's first, and is masked.
        const int64_t row = line * y.stride - y.padding + tap * y.dilation;
        inputs_[tap][at] = image;
        if (row >= 0 && row < y.input) {
          inputs_[tap][at] +=
              (row < block.ring_rows ? row : row % block.ring_rows) * block.row_stride;
          is_image_[tap] |= UINT64_MAX >> (64 - kWidth) << at * kWidth;
        }
      }
    }
  }

  /// The unsigned bytes of one row of the windows.
  [[gnu::always_inline]] __m512i Read(int tap, int64_t offset, __m512i flips,
                                      __m512i padding) const {
    const auto narrow = [&](int at) {
      const uint8_t* source = inputs_[tap][at] + offset;
      return kIsWhole ? Load<__m128i>(source) : _mm_maskz_loadu_epi8(mask_, source);
    };
    const auto wide = [&](int at) {
      const uint8_t* source = inputs_[tap][at] + offset;
      return kIsWhole ? Load<__m256i>(source) : _mm256_maskz_loadu_epi8(mask_, source);
    };
    __m512i bytes;
    if constexpr (kRows == 8) {
      static_assert(kIsWhole);
      // A broadcast from memory needs no shuffle.
      const auto word = [&](int at) {
        return _mm512_set1_epi64(Load<int64_t>(inputs_[tap][at] + offset));
      };
      const auto pair = [&](int at) {
        return _mm512_mask_blend_epi64(0xAA, word(at), word(at + 1));
      };
      const auto four = [&](int at) {
        return _mm512_mask_blend_epi64(0xCC, pair(at), pair(at + 2));
      };
      bytes = _mm512_mask_blend_epi64(0xF0, four(0), four(4));
    } else if constexpr (kRows == 4) {
      bytes = _mm512_inserti32x4(_mm512_castsi128_si512(narrow(0)), narrow(1), 1);
      bytes = _mm512_inserti32x4(_mm512_inserti32x4(bytes, narrow(2), 2), narrow(3), 3);
    } else if constexpr (kRows == 2) {
      bytes = _mm512_inserti64x4(_mm512_castsi256_si512(wide(0)), wide(1), 1);
    } else {
      const uint8_t* source = inputs_[tap][0] + offset;
      bytes = kIsWhole ? Load<__m512i>(source) : _mm512_maskz_loadu_epi8(mask_, source);
    }
    return _mm512_mask_add_epi8(padding, is_image_[tap], flips, bytes);
  }

  [[gnu::always_inline]] void Write(int64_t offset, FullBytes bytes) const {
    TENON_UNROLL
    for (int at = 0; at < kRows; ++at) {
      const auto part = PartOf<kWidth>(bytes, at);
      uint8_t* target = outputs_[at] + offset;
      if constexpr (kIsWhole) {
        Store(target, part);
      } else {
        StoreFirstBytes(target, part, __builtin_popcountll(mask_));
      }
    }
  }

 private:
  const uint8_t* inputs_[3][kRows];
  uint8_t* outputs_[kRows];
  uint64_t is_image_[3] = {};
  uint64_t mask_;
};

/// `General` is the `QuadDepthwise` that packs the weights, and takes other windows.
template <class General>
class RegisterDepthwise {
 public:
  static void Run(const DepthwiseBlock& block) {
    const SlidingAxis& x = block.shape->x;
    const bool slides = x.stride == 1 || (x.stride == 2 && x.dilation == 1);
    if (x.kernel != 3 || block.shape->y.kernel != 3 || !slides || x.input == 0 ||
        block.shape->y.input == 0) {
      return General::Run(block);
    }
    for (int64_t channel = block.first_channel; channel < block.end_channel; channel += 64) {
      const int64_t left = block.end_channel - channel;
      if (left > 32) {
        (left >= 64 ? RunChannels<64, true> : RunChannels<64, false>)(block, channel);
      } else if (left > 16) {
        (left == 32 ? RunChannels<32, true> : RunChannels<32, false>)(block, channel);
      } else if (left == 8 && block.end_row - block.first_row > 4) {
        RunChannels<8, true>(block, channel);
      } else {
        (left == 16 ? RunChannels<16, true> : RunChannels<16, false>)(block, channel);
      }
    }
  }

  static constexpr DepthwiseKernel kKernel{sizeof(FullBytes), General::PackedBytes, General::Pack,
                                           General::ScratchBytes, Run};

 private:
  [[gnu::flatten]] static DepthwiseLanes Arrange(const DepthwiseBlock& block, int64_t channel,
                                                 int width) {
    const Destination& to = block.destination;
    // The centered sums, the weights of three columns, their zero points, and the scales.
    Ints planes[6][4];
    TENON_UNROLL
    for (int v = 0; v < 4; ++v) {
      // Lanes past the last channel repeat the first ones.
      int64_t first = channel + (v * kLanes & (width - 1));
      first = first < block.end_channel ? first : channel;
      const auto* packed =
          reinterpret_cast<const Ints*>(General::PackedChannels(block, first)) + first / kLanes % 2;
      TENON_UNROLL
      for (int plane = 0; plane < 5; ++plane) {
        planes[plane][v] = packed[2 * plane];
      }
      const int64_t count = Least(kLanes, block.end_channel - first);
      planes[0][v] = reinterpret_cast<Ints>(LoadHalves<Wrapping>(to.bias, first, count).low -
                                            reinterpret_cast<Wrapping>(planes[0][v]) *
                                                static_cast<uint32_t>(to.integers->input.offset));
      planes[5][v] = LoadHalves<Ints>(to.factors, first, count).low;
      for (int plane = 0; plane < 6 && width < kLanes; ++plane) {
        planes[plane][v] = Shuffled(planes[plane][v], planes[plane][v], LaneNumbers() & 7);
      }
    }
    return {.weights = {UnpackedLanes::From(planes[1]), UnpackedLanes::From(planes[2]),
                        UnpackedLanes::From(planes[3])},
            .zero_points = UnpackedLanes::From(planes[4]),
            .start = UnpackedLanes::From(planes[0]),
            .scales = UnpackedLanes::From(planes[5])};
  }

  template <int kWidth, bool kIsWhole>
  static void RunChannels(const DepthwiseBlock& block, int64_t channel) {
    using Rows = DepthwiseRows<kWidth, kIsWhole>;
    const DepthwiseLanes lanes = Arrange(block, channel, kWidth);
    if (block.shape->x.stride == 1) {
      (Load<bool>(block.weights) ? Slide<Rows, 1, true> : Slide<Rows, 1, false>)(block, channel,
                                                                                 lanes);
    } else {
      (Load<bool>(block.weights) ? Slide<Rows, 2, true> : Slide<Rows, 2, false>)(block, channel,
                                                                                 lanes);
    }
  }

  /// Pixels that lie a dilation apart share their columns, so each such phase is one pass.
  template <class Rows, int kStride, bool kHasZeroPoints>
  [[gnu::noinline, gnu::flatten]] static void Slide(const DepthwiseBlock& block, int64_t channel,
                                                    const DepthwiseLanes& lanes) {
    const SlidingAxis x = block.shape->x;
    const IntegerEpilogue& epilogue = *block.destination.integers;
    const FourNarrower narrow(epilogue.sums);
    const __m512i flips = _mm512_set1_epi8(static_cast<char>(epilogue.input.flip));
    const __m512i padding = _mm512_set1_epi8(static_cast<char>(epilogue.input.offset));
    const int64_t pixel_stride = block.pixel_stride;
    const int64_t output_stride = block.destination.output_stride;
    Ints weights[3][4];
    TENON_UNROLL
    for (int tap = 0; tap < 3; ++tap) {
      LoadVectors(&lanes.weights[tap], weights[tap]);
    }
    for (int64_t row = block.first_row; row < block.end_row; row += Rows::kRows) {
      const Rows rows(block, row, channel);
      for (int64_t phase = 0; phase < Least(x.dilation, x.output); ++phase) {
        int64_t column = phase - x.padding;
        const auto next = [&] {
          const int64_t at = column;
          column += x.dilation;
          if (static_cast<uint64_t>(at) >= static_cast<uint64_t>(x.input)) [[unlikely]] {
            const auto quads = reinterpret_cast<Ints>(padding);
            return UnpackedLanes{{quads, quads, quads, quads}};
          }
          const auto read = [&](int tap) {
            return rows.Read(tap, at * pixel_stride, flips, padding);
          };
          return UnpackedLanes::Interleave(read(0), read(1), read(2));
        };
        UnpackedLanes window[3];
        window[kStride] = next();
        if constexpr (kStride == 1) {
          window[2] = next();
        }
        for (int64_t pixel = phase; pixel < x.output; pixel += x.dilation) {
          window[0] = window[kStride];
          window[1] = kStride == 1 ? window[2] : next();
          window[2] = next();
          Floats steps[4];
          Weigh<kHasZeroPoints>(window, weights, *Opaque(&lanes), steps);
          rows.Write(pixel * output_stride, narrow(steps));
        }
      }
    }
  }

  template <bool kHasZeroPoints>
  [[gnu::always_inline]] static void Weigh(const UnpackedLanes (&window)[3],
                                           const Ints (&weights)[3][4], const DepthwiseLanes& lanes,
                                           Floats (&steps)[4]) {
    TENON_UNROLL
    for (int v = 0; v < 4; ++v) {
      Ints sum = lanes.start.vectors[v];
      Ints excess{};
      TENON_UNROLL
      for (int tap = 0; tap < 3; ++tap) {
        AddByteProducts(sum, window[tap].vectors[v], weights[tap][v]);
        if constexpr (kHasZeroPoints) {
          AddByteProducts(excess, window[tap].vectors[v], lanes.zero_points.vectors[v]);
        }
      }
      const Wrapping exact = reinterpret_cast<Wrapping>(sum) - reinterpret_cast<Wrapping>(excess);
      steps[v] = ToFloats(reinterpret_cast<Ints>(exact)) *
                 reinterpret_cast<Floats>(lanes.scales.vectors[v]);
    }
  }
};

}  // namespace tenon::cpu::avx512_vnni
