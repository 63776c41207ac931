// The float convolution for few weights, as in the first layers of a mobile network. There a GEMM
// spends more on pointers and idle lanes than on products. This kernel steps through the image by
// strides, and copies only the ends of a row that meet the padding.
//
// Weights are packed panel by panel, as thin_tiles.h reads them.
#pragma once

#include "cpu/kernels/rows/float_rows.h"
#include "cpu/kernels/thin/thin_tiles.h"

namespace tenon::cpu::TENON_ISA {

inline constexpr int kMostThinVectors = 3;
inline constexpr int64_t kMostThinKernelRows = 8;
inline constexpr int64_t kMostThinColumns = 512;
/// Every panel passes over a run of this many pixels, while they are in the first-level cache.
inline constexpr int64_t kThinRunPixels = 96;
/// The pixels at each end of a row that are read from a padded copy, and the room for one.
inline constexpr int64_t kThinEdgePixels = ThinTilePixels(2);
inline constexpr int64_t kThinPatchFloats = 2048;

/// The first panel of some columns.
struct ThinPanel {
  explicit ThinPanel(int64_t left) : is_paired(left <= kMostThinVectors * kLanes / 2) {
    // Up to half a vector at the end is left for a paired panel.
    const int64_t whole = (left + kLanes / 2 - 1) / kLanes;
    vectors = is_paired ? DivideRoundingUp(left, kLanes / 2) : whole == 2 || whole == 4 ? 2 : 3;
    columns = Least(left, vectors * kLanes);
  }

  /// For a row of the window.
  int64_t RowFloats(int64_t depth) const {
    return (is_paired ? DivideRoundingUp(depth, 2) : depth) * vectors * kLanes;
  }

  /// Of a weight, among those floats.
  int64_t PlaceOf(int64_t column, int64_t k, int64_t depth) const {
    if (!is_paired) {
      return k * vectors * kLanes + column;
    }
    const int64_t step = k / 2 * vectors * kLanes;
    if (vectors == 1 || column >= kLanes) {
      return step + 2 * column + k % 2;
    }
    return step + ((column ^ k) % 2 == 0 || (k ^ 1) == depth ? column : kLanes + (column ^ 1));
  }

  void Run(const ThinPass& pass, int64_t pixels) const {
    if (is_paired) {
      (vectors == 1   ? RunThinTiles<1, true>
       : vectors == 2 ? RunThinTiles<2, true>
                      : RunThinTiles<3, true>)(pass, pixels);
    } else {
      (vectors == 2 ? RunThinTiles<2, false> : RunThinTiles<3, false>)(pass, pixels);
    }
  }

  bool is_paired;
  int64_t vectors;
  int64_t columns;
};

inline size_t ThinPackedBytes(const ThinShape& shape) {
  int64_t floats = 0;
  for (int64_t left = shape.outputs; left > 0; left -= ThinPanel(left).columns) {
    floats += shape.y.kernel * ThinPanel(left).RowFloats(shape.x.kernel * shape.inputs);
  }
  return floats * sizeof(float);
}

inline void PackThinPanels(const ThinShape& shape, const WeightMatrix& weights, std::byte* packed) {
  const int64_t depth = shape.x.kernel * shape.inputs;
  std::memset(packed, 0, ThinPackedBytes(shape));
  auto* target = reinterpret_cast<float*>(packed);
  for (int64_t first = 0; first < shape.outputs;) {
    const ThinPanel panel(shape.outputs - first);
    for (int64_t row = 0; row < shape.y.kernel; ++row, target += panel.RowFloats(depth)) {
      for (int64_t column = 0; column < panel.columns; ++column) {
        const float* source = static_cast<const float*>(weights.data) +
                              (first + column) * weights.column_stride + row * depth;
        for (int64_t k = 0; k < depth; ++k) {
          target[panel.PlaceOf(column, k, depth)] = source[k];
        }
      }
    }
    first += panel.columns;
  }
}

/// The floats under one row of the window, for so many pixels.
inline int64_t ThinSpan(const ThinShape& shape, int64_t pixels) {
  return ((pixels - 1) * shape.x.stride + shape.x.kernel) * shape.inputs;
}

class ThinLoop {
 public:
  explicit ThinLoop(const ThinBlock& block)
      : block_(block),
        shape_(*block.shape),
        activation_(block.destination),
        depth_(shape_.x.kernel * shape_.inputs) {
    const SlidingAxis& x = shape_.x;
    const auto first_from = [&](int64_t column) {
      return Least(x.output, DivideRoundingUp(Most(column, 0), x.stride));
    };
    inside_begin_ = first_from(x.padding);
    inside_end_ = first_from(x.padding + x.input - x.kernel + 1);
    const auto* bias = static_cast<const float*>(block.destination.bias);
    for (int64_t column = 0; column < shape_.outputs; column += kLanes) {
      Store(bias_ + column,
            bias == nullptr ? Floats{} : LoadUpTo(bias + column, shape_.outputs - column));
    }
  }

  void Run() {
    const SlidingAxis& x = shape_.x;
    int64_t row = block_.first_pixel / x.output;
    int64_t first = block_.first_pixel - row * x.output;
    for (int64_t left = block_.end_pixel - block_.first_pixel; left > 0; first = 0) {
      const int64_t rows = RowsInOneLine(row);
      const int64_t end = Least(first + left, rows * x.output);
      RunLine(WindowOf(row), first, end, rows > 1 ? end : inside_end_);
      left -= end - first;
      row += rows;
    }
  }

 private:
  /// Under a window of one pixel, rows that follow one another in memory are one long line.
  int64_t RowsInOneLine(int64_t row) const {
    const auto is_plain = [](const SlidingAxis& axis) {
      return axis.kernel == 1 && axis.stride == 1 && axis.input == axis.output && axis.padding == 0;
    };
    return is_plain(shape_.y) && is_plain(shape_.x) &&
                   block_.row_stride == shape_.x.input * block_.pixel_stride
               ? Least(shape_.y.output - row, block_.ring_rows - row % block_.ring_rows)
               : 1;
  }

  /// For the pixels of an output row, as if there were no padding at its sides.
  ThinWindow WindowOf(int64_t row) {
    const SlidingAxis& y = shape_.y;
    ThinWindow window{block_.image, shape_.x.stride * block_.pixel_stride, offsets_, 0, 0, depth_};
    for (int64_t tap = 0; tap < y.kernel; ++tap) {
      const int64_t source = row * y.stride - y.padding + tap * y.dilation;
      if (source < 0) {
        window.first_row = tap + 1;
      } else if (source < y.input) {
        window.end_row = tap + 1;
        const int64_t place = source < block_.ring_rows ? source : source % block_.ring_rows;
        offsets_[tap] = place * block_.row_stride - shape_.x.padding * block_.pixel_stride;
      }
    }
    return window;
  }

  /// The ends are whole tiles, and are copied before any is read, so that no load waits for them.
  void RunLine(const ThinWindow& window, int64_t first, int64_t end, int64_t inside_end) {
    const auto whole = [](int64_t pixels) { return pixels / kThinEdgePixels * kThinEdgePixels; };
    const int64_t begin =
        Least(end, first + whole(Most(0, inside_begin_ - first) + kThinEdgePixels - 1));
    const int64_t stop = end <= inside_end ? end : begin + whole(Most(0, inside_end - begin));
    const int64_t ends[2][2] = {{first, begin}, {stop, end}};
    ThinWindow patched[2];
    for (int side = 0; side < 2; ++side) {
      patched[side] = Patch(window, ends[side][0], ends[side][1], side);
    }
    const int64_t origin = done_ - first;
    for (int64_t pixel = begin; pixel < stop; pixel += kThinRunPixels) {
      ThinWindow run = window;
      run.input += pixel * window.step;
      Multiply(run, origin + pixel, Least(kThinRunPixels, stop - pixel));
    }
    for (int side = 0; side < 2; ++side) {
      const auto [from, to] = ends[side];
      for (int64_t pixel = from; pixel < to; pixel += kThinEdgePixels) {
        Multiply(pixel == from ? patched[side] : Patch(window, pixel, to, side), origin + pixel,
                 Least(kThinEdgePixels, to - pixel));
      }
    }
    done_ += end - first;
  }

  /// A padded copy of what the first tile of the pixels [first, end) reads.
  ThinWindow Patch(ThinWindow window, int64_t first, int64_t end, int side) {
    if (first == end) {
      return window;
    }
    const int64_t span = ThinSpan(shape_, Least(end - first, kThinEdgePixels));
    const int64_t left = (first * shape_.x.stride - shape_.x.padding) * shape_.inputs;
    const int64_t real_begin = Least(span, Most(0, -left));
    const int64_t real_end = Least(span, shape_.x.input * shape_.inputs - left);
    float* patch = patches_[side];
    for (int64_t row = window.first_row; row < window.end_row; ++row) {
      patch_offsets_[side][row] = row * span;
      float* target = patch + row * span;
      const int64_t source = window.offsets[row] + first * window.step;
      // A store may pass the end of its part, which the next part then overwrites.
      int64_t k = 0;
      for (; k < real_begin; k += kLanes) {
        Store(target + k, Floats{});
      }
      for (k = real_begin; k < real_end; k += kLanes) {
        Store(target + k, LoadUpTo(window.input + (source + k), real_end - k));
      }
      for (; k < span; k += kLanes) {
        Store(target + k, Floats{});
      }
    }
    window.input = patch;
    window.offsets = patch_offsets_[side];
    return window;
  }

  /// `first` counts from the block's first pixel.
  void Multiply(const ThinWindow& window, int64_t first, int64_t pixels) {
    const Destination to = FloatsFromRow(block_.destination, first);
    const auto* weights = reinterpret_cast<const float*>(block_.weights);
    ThinPass pass;
    pass.window = window;
    pass.activation = activation_;
    pass.residual_stride = to.residual_stride;
    for (pass.column = 0; pass.column < shape_.outputs; pass.column += pass.columns) {
      const ThinPanel panel(shape_.outputs - pass.column);
      pass.columns = panel.columns;
      pass.weights = weights + window.first_row * panel.RowFloats(depth_);
      pass.bias = bias_ + pass.column;
      if (activation_.IsComplete()) {
        pass.residual =
            to.residual == nullptr ? nullptr : static_cast<const float*>(to.residual) + pass.column;
        pass.output = static_cast<float*>(to.output) + pass.column;
        pass.output_stride = to.output_stride;
        panel.Run(pass, pixels);
      } else {
        pass.residual = nullptr;
        pass.output = sums_;
        pass.output_stride = panel.columns;
        panel.Run(pass, pixels);
        FinishFloats(sums_, panel.columns, pixels, pass.column, panel.columns, to);
      }
      weights += shape_.y.kernel * panel.RowFloats(depth_);
    }
  }

  const ThinBlock& block_;
  const ThinShape& shape_;
  TileActivation activation_;
  int64_t depth_;
  /// The pixels of a row whose windows meet no padding at its sides.
  int64_t inside_begin_;
  int64_t inside_end_;
  /// The block's pixels before the present line.
  int64_t done_ = 0;
  int64_t offsets_[kMostThinKernelRows];
  int64_t patch_offsets_[2][kMostThinKernelRows];
  alignas(Floats) float bias_[kMostThinColumns + kLanes];
  alignas(Floats) float patches_[2][kThinPatchFloats + kLanes];
  alignas(Floats) float sums_[kThinRunPixels * kMostThinVectors * kLanes];
};

inline bool SuitsThinTiles(const ThinShape& shape) {
  const SlidingAxis& x = shape.x;
  const bool has_edges = x.padding > 0 || (x.output - 1) * x.stride + x.kernel > x.input;
  if (x.dilation != 1 || shape.y.kernel > kMostThinKernelRows || shape.outputs > kMostThinColumns ||
      (has_edges && shape.y.kernel * ThinSpan(shape, kThinEdgePixels) > kThinPatchFloats)) {
    return false;
  }
  const int64_t depth = shape.y.kernel * x.kernel * shape.inputs;
  const int64_t rest = shape.outputs % kPanelWidth;
  const bool fills_panels = rest == 0 || rest > kPanelWidth - kLanes / 2;
  return depth * shape.outputs <= (fills_panels ? 8192 : 16384);
}

inline constexpr ThinKernel kThinKernel{SuitsThinTiles, ThinPackedBytes, PackThinPanels,
                                        [](const ThinBlock& block) { ThinLoop(block).Run(); }};

}  // namespace tenon::cpu::TENON_ISA
