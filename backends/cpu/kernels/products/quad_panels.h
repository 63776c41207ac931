// The form in which the 8-bit GEMMs start to pack their weights: panels of [quads][kPanelWidth][4]
// signed bytes, where a quad is four steps along the depth. Past the depth, weights are zero
// points, and past the last column they are zeros.
#pragma once

#include "cpu/kernels/movement/transpose.h"
#include "cpu/kernels/rows/byte_rows.h"

namespace tenon::cpu::TENON_ISA {

inline constexpr int64_t kQuadBytes = 4 * kPanelWidth;

/// Leaves the bytes of a quad in the order of the depth.
struct DepthOrder {
  template <class Words>
  static Words Of(Words words) {
    return words;
  }
};

template <class Order>
void PackQuadColumn(const uint8_t* source, int64_t stride, int64_t depth, const ByteFormat format,
                    uint8_t* target) {
  const uint32_t flip = (format.flip ^ 0x80U) * 0x01010101U;
  int64_t k = 0;
  for (; stride == 1 && k + 4 <= depth; k += 4, target += kQuadBytes) {
    Store(target, Order::Of(Load<uint32_t>(source + k)) ^ flip);
  }
  for (; k < depth; k += 4, target += kQuadBytes) {
    uint32_t word = 0;
    TENON_UNROLL
    for (int at = 0; at < 4; ++at) {
      const uint32_t byte =
          k + at < depth ? source[(k + at) * stride] : format.offset ^ format.flip;
      word |= byte << 8 * at;
    }
    Store(target, Order::Of(word) ^ flip);
  }
}

/// Packs a whole panel in vectors, as far along the depth as they go, and returns how far that is.
/// The columns have one type, and so one flip.
template <class Order>
int64_t PackQuadVectors(const uint8_t* source, const WeightMatrix weights, uint8_t* target) {
  const uint32_t flip = (weights.formats[0].flip ^ 0x80U) * 0x01010101U;
  int64_t k = 0;
  for (; kLanes > 4 && weights.depth_stride == 1 && k + 4 * kLanes <= weights.depth;
       k += 4 * kLanes, target += kLanes * kQuadBytes) {
    for (int64_t lane = 0; lane < kPanelWidth; lane += kLanes) {
      TransposeSquare(source + lane * weights.column_stride + k, weights.column_stride,
                      target + 4 * lane, kQuadBytes,
                      [flip](Wrapping words) { return Order::Of(words) ^ flip; });
    }
  }
  for (; weights.depth_stride == 1 && k + 16 <= weights.depth; k += 16, target += 4 * kQuadBytes) {
    const int64_t step = weights.column_stride;
    for (int64_t lane = 0; lane < kPanelWidth; lane += 4) {
      const uint8_t* first = source + lane * step + k;
      TransposeFourByFour({first, first + step, first + 2 * step, first + 3 * step},
                          reinterpret_cast<Word*>(target) + lane, kPanelWidth);
    }
    for (int64_t at = 0; at < 4 * kQuadBytes; at += sizeof(Wrapping)) {
      Store(target + at, Order::Of(Load<Wrapping>(target + at)) ^ flip);
    }
  }
  for (; weights.column_stride == 1 && k + 4 <= weights.depth; k += 4) {
    for (int64_t lane = 0; lane < kPanelWidth; lane += kLanes, target += sizeof(Wrapping)) {
      const auto row = [&](int64_t at) {
        return reinterpret_cast<Wrapping>(
            WidenLow(LoadHalf(source + (k + at) * weights.depth_stride + lane)));
      };
      Store(target, Order::Of(row(0) | row(1) << 8 | row(2) << 16 | row(3) << 24) ^ flip);
    }
  }
  return k;
}

/// The panel whose first column is `first`.
template <class Order>
void PackQuadPanel(const WeightMatrix weights, int64_t first, uint8_t* panel) {
  const int64_t count = Least(kPanelWidth, weights.columns - first);
  const auto* source = static_cast<const uint8_t*>(weights.data) + first * weights.column_stride;
  int64_t done = 0;
  if (count < kPanelWidth) {
    std::memset(panel, 0, DivideRoundingUp(weights.depth, 4) * kQuadBytes);
  } else {
    done = PackQuadVectors<Order>(source, weights, panel);
  }
  for (int64_t lane = 0; lane < count && done < weights.depth; ++lane) {
    PackQuadColumn<Order>(source + lane * weights.column_stride + done * weights.depth_stride,
                          weights.depth_stride, weights.depth - done, weights.formats[first + lane],
                          panel + done / 4 * kQuadBytes + 4 * lane);
  }
}

/// The signed zero point of each of a panel's columns, twice over.
inline Halves<Shorts> ZeroPointPairs(const WeightMatrix& weights, int64_t first) {
  uint32_t pairs[kPanelWidth] = {};
  for (int64_t lane = 0; lane < Least(kPanelWidth, weights.columns - first); ++lane) {
    pairs[lane] = static_cast<uint16_t>(weights.formats[first + lane].offset - 0x80) * 0x10001U;
  }
  return LoadBoth<Shorts>(pairs);
}

/// One vector of quads as pairs of int16, less their zero points: the even bytes, and the odd.
inline Halves<Ints> CenterQuads(const uint8_t* bytes, Shorts zero_points) {
  using Unsigned = uint16_t __attribute__((vector_size(sizeof(Shorts))));
  const auto low = reinterpret_cast<Shorts>(Load<Unsigned>(bytes) << 8);
  return {reinterpret_cast<Ints>((low >> 8) - zero_points),
          reinterpret_cast<Ints>((Load<Shorts>(bytes) >> 8) - zero_points)};
}

}  // namespace tenon::cpu::TENON_ISA
