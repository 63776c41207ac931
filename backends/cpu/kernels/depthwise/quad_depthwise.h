// The exact 8-bit depthwise convolution for processors that sum four products of bytes in a lane.
// The input rows under an output row are interleaved four at a time, with their padding, into cells
// in the first-level cache. One multiplication then serves a column of the window.
//
// Zero points are dealt with as in byte_gemm.h. A `Method` has:
//   kSignedInputs  whether inputs are multiplied as signed bytes, as weights always are
//   Interleave     makes a quad of element k of each of four rows
//   AddProducts    adds the products of a vector of inputs' quads with one of weights'
//
// The packing starts with a line that says whether any weight has a zero point. Then, for each
// `kByteLanes` channels, come the sums of their centered weights, [groups of rows][kernel width]
// quads of weights, and as many quads of their zero points.
#pragma once

#include "cpu/kernels/rows/byte_rows.h"
#include "cpu/kernels/tiling.h"

namespace tenon::cpu::TENON_ISA {

/// How an output row is cut up, so that the cells of a piece stay in the cache. Steps count columns
/// of cells.
struct QuadPieces {
  explicit QuadPieces(const DepthwiseShape& shape)
      : groups(DivideRoundingUp(shape.y.kernel, 4)),
        channels(Least(shape.channels, kMostChannels)) {
    const SlidingAxis& x = shape.x;
    const int64_t fitting = kCells / (groups * channels);
    const int64_t overlap = (x.kernel - 1) * x.dilation;
    is_sparse = x.stride > x.kernel || x.dilation > kLongestStep;
    const int64_t wanted =
        is_sparse ? Most(1, fitting / x.kernel) : Most((fitting - overlap) / x.stride, overlap + 1);
    pixels = Least(x.output, DivideRoundingUp(wanted, 8) * 8);
    pixel_step = is_sparse ? 1 : x.stride;
    tap_step = is_sparse ? pixels : x.dilation;
    const int64_t columns = pixels * pixel_step + (x.kernel - 1) * tap_step + 1;
    group_cells = DivideRoundingUp(columns * channels, kByteLanes) * kByteLanes + kByteLanes;
  }

  static constexpr int64_t kMostChannels = 256;
  static constexpr int64_t kCells = 4096;
  static constexpr int64_t kLongestStep = 8;

  int64_t groups;
  int64_t channels;
  /// Windows that lie far apart, or whose taps do, share no cells: each tap has a run of its own.
  bool is_sparse;
  int64_t pixels;
  int64_t pixel_step;
  int64_t tap_step;
  /// With room for whole vectors, and for the partner of a last pixel.
  int64_t group_cells;
};

template <class Method>
class QuadDepthwise {
 public:
  static size_t PackedBytes(const DepthwiseShape& shape) {
    return kCacheLine +
           DivideRoundingUp(shape.channels, kByteLanes) * BlockVectors(shape) * sizeof(Quads);
  }

  static void Pack(const DepthwiseShape& shape, const WeightMatrix& matrix, std::byte* packed) {
    const WeightMatrix weights = matrix;
    const int64_t plane_bytes = Taps(shape) * sizeof(Quads);
    std::memset(packed, 0, PackedBytes(shape));
    for (int64_t channel = 0; channel < weights.columns; ++channel) {
      const ByteFormat format = weights.formats[channel];
      const auto* source =
          static_cast<const uint8_t*>(weights.data) + channel * weights.column_stride;
      auto* lane = reinterpret_cast<uint8_t*>(packed) + kCacheLine +
                   channel / kByteLanes * BlockVectors(shape) * sizeof(Quads) +
                   channel % kByteLanes * 4;
      uint32_t sum = 0;
      for (int64_t row = 0; row < shape.y.kernel; ++row) {
        uint8_t* target = lane + (1 + row / 4 * shape.x.kernel) * sizeof(Quads) + row % 4;
        for (int64_t left = shape.x.kernel; left > 0; --left, target += sizeof(Quads)) {
          const int32_t weight = *source ^ format.flip;
          source += weights.depth_stride;
          sum += weight - format.offset;
          target[0] = weight ^ 0x80;
          target[plane_bytes] = format.offset ^ 0x80;
        }
      }
      Store(lane, sum);
      if (format.offset != 0x80) {
        Store(packed, true);
      }
    }
  }

  static size_t ScratchBytes(const DepthwiseShape& shape) {
    const QuadPieces pieces(shape);
    return pieces.groups * pieces.group_cells * sizeof(int32_t);
  }

  static void Run(const DepthwiseBlock& block) {
    if (block.shape->x.output == 1 && !Load<bool>(block.weights)) {
      return RunColumn(block);
    }
    const QuadDepthwise depthwise(block);
    const QuadPieces& pieces = depthwise.pieces_;
    const int64_t width = block.shape->x.output;
    for (int64_t first = block.first_channel; first < block.end_channel; first += pieces.channels) {
      for (int64_t row = block.first_row; row < block.end_row; ++row) {
        for (int64_t pixel = 0; pixel < width; pixel += pieces.pixels) {
          depthwise.RunPiece({row, pixel, Least(pieces.pixels, width - pixel), first,
                              Least(pieces.channels, block.end_channel - first)});
        }
      }
    }
  }

  static constexpr DepthwiseKernel kKernel{kByteLanes, PackedBytes, Pack, ScratchBytes, Run};

  /// The packing of the `kByteLanes` channels from `channel` on.
  static const Halves<Ints>* PackedChannels(const DepthwiseBlock& block, int64_t channel) {
    return reinterpret_cast<const Quads*>(block.weights + kCacheLine) +
           channel / kByteLanes * BlockVectors(*block.shape);
  }

 private:
  using Quads = Halves<Ints>;
  static constexpr uint8_t kShift = Method::kSignedInputs ? 0x80 : 0;

  /// A tile's sums take half of the 32 registers. With 16, pair_depthwise.h is quicker.
  static constexpr int kMostSums = 8;

  struct Piece {
    int64_t row;
    int64_t first_pixel;
    int64_t pixels;
    int64_t first_channel;
    int64_t channels;
  };

  /// What the tiles of up to `kByteLanes` channels share. Steps count cells.
  struct Sweep {
    const Quads* weights;
    const Quads* zero_points;
    int64_t groups;
    int64_t group_step;
    int64_t taps;
    int64_t tap_step;
    int64_t pixel_step;
    int64_t output_stride;
    int64_t channels;
    Halves<Wrapping> start;
    Halves<Floats> scales;
    Narrower narrow;
  };

  explicit QuadDepthwise(const DepthwiseBlock& block)
      : block_(block),
        shape_(*block.shape),
        pieces_(shape_),
        format_(block.destination.integers->input),
        padding_(static_cast<uint8_t>(format_.offset ^ format_.flip) + Bytes{}),
        narrow_(block.destination.integers->sums) {}

  static int64_t Taps(const DepthwiseShape& shape) {
    return DivideRoundingUp(shape.y.kernel, 4) * shape.x.kernel;
  }
  static int64_t BlockVectors(const DepthwiseShape& shape) { return 1 + 2 * Taps(shape); }

  /// Windows that are alone in their rows, as a streaming model's are, share no cells.
  [[gnu::noinline, gnu::flatten]] static void RunColumn(const DepthwiseBlock& block) {
    const Destination& to = block.destination;
    const Narrower narrow(to.integers->sums);
    const auto zero_point = static_cast<uint32_t>(to.integers->input.offset - kShift);
    auto* output = static_cast<uint8_t*>(to.output);
    for (int64_t row = block.first_row; row < block.end_row; ++row) {
      for (int64_t first = block.first_channel; first < block.end_channel; first += kByteLanes) {
        const int64_t count = block.end_channel - first;
        const auto centered = LoadBoth<Wrapping>(PackedChannels(block, first));
        const auto bias = LoadHalves<Wrapping>(to.bias, first, count);
        const Quads sums =
            SumWindow(block, row, first,
                      {reinterpret_cast<Ints>(bias.low - centered.low * zero_point),
                       reinterpret_cast<Ints>(bias.high - centered.high * zero_point)});
        StoreUpTo(output + (row - block.first_row) * to.output_stride + first,
                  narrow(Scale(sums, LoadHalves<Floats>(to.factors, first, count))), count);
      }
    }
  }

  static Quads SumWindow(const DepthwiseBlock& block, int64_t line, int64_t channel, Quads start) {
    const auto [y, x, channels] = *block.shape;
    const ByteFormat format = block.destination.integers->input;
    const Bytes padding = static_cast<uint8_t>(format.offset ^ format.flip) + Bytes{};
    const auto flips = static_cast<int32_t>((format.flip ^ kShift) * 0x01010101U);
    const Quads* weights = PackedChannels(block, channel) + 1;
    Ints low = start.low;
    Ints high = start.high;
    for (int64_t top = 0; top < y.kernel; top += 4) {
      for (int64_t tap = 0; tap < x.kernel; ++tap, ++weights) {
        const int64_t column = tap * x.dilation - x.padding;
        const auto read = [&](int64_t tap_row) {
          const int64_t row = line * y.stride - y.padding + tap_row * y.dilation;
          if (tap_row >= y.kernel || row < 0 || row >= y.input || column < 0 || column >= x.input) {
            return padding;
          }
          const int64_t place = row < block.ring_rows ? row : row % block.ring_rows;
          return LoadUpTo(static_cast<const uint8_t*>(block.image) + place * block.row_stride +
                              column * block.pixel_stride + channel,
                          block.end_channel - channel);
        };
        const Quads quads =
            Method::Interleave(read(top), read(top + 1), read(top + 2), read(top + 3));
        Method::AddProducts(low, quads.low ^ flips, Load<Ints>(&weights->low));
        Method::AddProducts(high, quads.high ^ flips, Load<Ints>(&weights->high));
      }
    }
    return {low, high};
  }

  int32_t* Cells() const { return reinterpret_cast<int32_t*>(block_.scratch); }

  [[gnu::flatten]] void RunPiece(const Piece piece) const {
    for (int64_t group = 0; group < pieces_.groups; ++group) {
      FillCells(piece, group);
    }
    const Destination& to = block_.destination;
    const int64_t first = (piece.row - block_.first_row) * shape_.x.output + piece.first_pixel;
    auto* output =
        static_cast<uint8_t*>(to.output) + first * to.output_stride + piece.first_channel;
    for (int64_t done = 0; done < piece.channels; done += kByteLanes) {
      if (piece.channels - done >= kByteLanes) {
        SweepPixels<false>(BeginSweep(piece, done, kByteLanes), Cells() + done, output + done,
                           piece.pixels);
      } else {
        SweepLastChannels(piece, done, output + done);
      }
    }
  }

  /// Channels that fit in one vector leave the other to the next pixel.
  [[gnu::noinline, gnu::flatten]] void SweepLastChannels(const Piece& piece, int64_t done,
                                                         uint8_t* output) const {
    Sweep sweep = BeginSweep(piece, done, piece.channels - done);
    if (sweep.channels > kLanes) {
      return SweepPixels<false>(sweep, Cells() + done, output, piece.pixels);
    }
    sweep.start.high = sweep.start.low;
    sweep.scales.high = sweep.scales.low;
    SweepPixels<true>(sweep, Cells() + done, output, piece.pixels);
  }

  Sweep BeginSweep(const Piece& piece, int64_t done, int64_t count) const {
    const Destination& to = block_.destination;
    const int64_t channel = piece.first_channel + done;
    const Quads* sums = PackedChannels(block_, channel);
    const auto centered = LoadBoth<Wrapping>(sums);
    const auto bias = LoadHalves<Wrapping>(to.bias, channel, count);
    const auto zero_point = static_cast<uint32_t>(format_.offset - kShift);
    return {.weights = sums + 1,
            .zero_points = Load<bool>(block_.weights) ? sums + 1 + Taps(shape_) : nullptr,
            .groups = pieces_.groups,
            .group_step = pieces_.group_cells,
            .taps = shape_.x.kernel,
            .tap_step = pieces_.tap_step * piece.channels,
            .pixel_step = pieces_.pixel_step * piece.channels,
            .output_stride = to.output_stride,
            .channels = count,
            .start = {bias.low - centered.low * zero_point, bias.high - centered.high * zero_point},
            .scales = LoadHalves<Floats>(to.factors, channel, count),
            .narrow = narrow_};
  }

  /// Each run of stores may pass its end, so the runs go from left to right.
  void FillCells(const Piece& piece, int64_t group) const {
    const SlidingAxis x = shape_.x;
    const int64_t left = piece.first_pixel * x.stride - x.padding;
    int32_t* const cells = Cells() + group * pieces_.group_cells;
    if (!pieces_.is_sparse) {
      const int64_t columns = (piece.pixels - 1) * x.stride + (x.kernel - 1) * x.dilation + 1;
      return FillRun(piece, group, left, columns, 1, cells);
    }
    for (int64_t tap = 0; tap < x.kernel; ++tap) {
      FillRun(piece, group, left + tap * x.dilation, piece.pixels, x.stride,
              cells + tap * pieces_.tap_step * piece.channels);
    }
  }

  /// From `count` of the image's columns, `step` apart.
  void FillRun(const Piece& piece, int64_t group, int64_t left, int64_t count, int64_t step,
               int32_t* cells) const {
    const int64_t first = Least(count, DivideRoundingUp(Most(0, -left), step));
    const int64_t end =
        Most(first, Least(count, DivideRoundingUp(Most(0, shape_.x.input - left), step)));
    FillWithPadding(cells, first * piece.channels);
    if (first < end) {
      FillFromImage(piece, group, left + first * step, end - first, step,
                    cells + first * piece.channels);
    }
    FillWithPadding(cells + end * piece.channels, (count - end) * piece.channels);
  }

  void FillWithPadding(int32_t* cells, int64_t count) const {
    const Wrapping quads = (format_.offset ^ kShift) * 0x01010101U + Wrapping{};
    for (; count > 0; count -= kLanes, cells = Opaque(cells + kLanes)) {
      Store(cells, quads);
    }
  }

  void FillFromImage(const Piece& piece, int64_t group, int64_t column, int64_t columns,
                     int64_t step, int32_t* cells) const {
    const SlidingAxis y = shape_.y;
    const int64_t stride = step * block_.pixel_stride;
    // A row outside the image, or the window, is one vector of padding that is read throughout.
    const uint8_t* rows[4];
    int64_t masks[4];
    TENON_UNROLL
    for (int at = 0; at < 4; ++at) {
      const int64_t tap = 4 * group + at;
      const int64_t row = piece.row * y.stride - y.padding + tap * y.dilation;
      rows[at] = reinterpret_cast<const uint8_t*>(&padding_);
      masks[at] = 0;
      if (tap < y.kernel && row >= 0 && row < y.input) {
        rows[at] = static_cast<const uint8_t*>(block_.image) + column * block_.pixel_stride +
                   (row < block_.ring_rows ? row : row % block_.ring_rows) * block_.row_stride +
                   piece.first_channel;
        masks[at] = -1;
      }
    }
    const auto flips = static_cast<int32_t>((format_.flip ^ kShift) * 0x01010101U);
    const auto interleave = [&](int64_t at, int64_t count, int32_t* target) {
      const auto read = [&](int row) { return LoadUpTo(rows[row] + (at & masks[row]), count); };
      const Quads quads = Method::Interleave(read(0), read(1), read(2), read(3));
      Store(target, quads.low ^ flips);
      Store(target + kLanes, quads.high ^ flips);
    };
    // Pixels without gaps are one run.
    const bool is_dense = stride == piece.channels;
    const int64_t length = is_dense ? columns * stride : piece.channels;
    for (int64_t run = 0; run < (is_dense ? 1 : columns); ++run, cells += length) {
      int64_t done = 0;
      for (; done + kByteLanes <= length; done += kByteLanes) {
        interleave(run * stride + done, kByteLanes, cells + done);
      }
      if (done < length) {
        interleave(run * stride + done, length - done, cells + done);
      }
    }
  }

  /// With `kPairsPixels`, the two vectors of a sum are two pixels.
  template <bool kPairsPixels>
  static void SweepPixels(const Sweep sweep, const int32_t* cells, uint8_t* output, int64_t left) {
    const auto take = [&]<int kCount>() {
      constexpr int kPixels = kPairsPixels ? 2 * kCount : kCount;
      Tile<kCount, kPairsPixels>(sweep, cells, output, left);
      cells += kPixels * sweep.pixel_step;
      output += Least(kPixels, left - 1) * sweep.output_stride;
      left -= kPixels;
    };
    const auto fills = [&](int count) { return left >= (kPairsPixels ? 2 * count - 1 : count); };
    while (fills(kMostSums)) {
      take.template operator()<kMostSums>();
    }
    if (fills(4)) {
      take.template operator()<4>();
    }
    if (fills(2)) {
      take.template operator()<2>();
    }
    if (left > 0) {
      take.template operator()<1>();
    }
  }

  template <int kCount, bool kPairsPixels>
  static void Accumulate(const Sweep& sweep, const int32_t* cells, const Quads* weights,
                         Ints (&sums)[kCount][2]) {
    const int64_t step = kPairsPixels ? 2 * sweep.pixel_step : sweep.pixel_step;
    const int64_t second = kPairsPixels ? sweep.pixel_step : kLanes;
    int64_t groups = sweep.groups;
    do {
      const int32_t* column = cells;
      int64_t taps = sweep.taps;
      do {
        const Ints low = Load<Ints>(&weights->low);
        const Ints high = kPairsPixels ? low : Load<Ints>(&weights->high);
        PixelCursor pixels(column, 0, step);
        TENON_UNROLL
        for (int at = 0; at < kCount; ++at) {
          const int32_t* pixel = pixels.Next();
          Method::AddProducts(sums[at][0], Load<Ints>(pixel), low);
          Method::AddProducts(sums[at][1], Load<Ints>(pixel + second), high);
        }
        ++weights;
        column += sweep.tap_step;
      } while (--taps != 0);
      cells += sweep.group_step;
    } while (--groups != 0);
  }

  template <int kCount, bool kPairsPixels>
  static void Tile(const Sweep& sweep, const int32_t* cells, uint8_t* output, int64_t left) {
    Ints sums[kCount][2];
    const auto set = [&](const auto& from) {
      TENON_UNROLL
      for (auto& sum : sums) {
        sum[0] = reinterpret_cast<Ints>(from(sweep.start.low, sum[0]));
        sum[1] = reinterpret_cast<Ints>(from(sweep.start.high, sum[1]));
      }
    };
    if (sweep.zero_points == nullptr) {
      set([](Wrapping start, const Ints& /*sum*/) { return start; });
    } else {
      set([](Wrapping /*start*/, const Ints& /*sum*/) { return Wrapping{}; });
      Accumulate<kCount, kPairsPixels>(sweep, cells, sweep.zero_points, sums);
      set([](Wrapping start, Ints sum) { return start - reinterpret_cast<Wrapping>(sum); });
    }
    Accumulate<kCount, kPairsPixels>(sweep, cells, sweep.weights, sums);
    PixelCursor pixels(output, 0, sweep.output_stride);
    TENON_UNROLL
    for (int at = 0; at < kCount; ++at) {
      const Bytes bytes = sweep.narrow(Scale({sums[at][0], sums[at][1]}, sweep.scales));
      if constexpr (kPairsPixels) {
        StoreUpTo(pixels.Next(), HalfOf<0>(bytes), sweep.channels);
        if (at + 1 < kCount || 2 * kCount <= left) {
          StoreUpTo(pixels.Next(), HalfOf<1>(bytes), sweep.channels);
        }
      } else {
        StoreUpTo(pixels.Next(), bytes, sweep.channels);
      }
    }
  }

  const DepthwiseBlock& block_;
  DepthwiseShape shape_;
  QuadPieces pieces_;
  ByteFormat format_;
  Bytes padding_;
  Narrower narrow_;
};

}  // namespace tenon::cpu::TENON_ISA
