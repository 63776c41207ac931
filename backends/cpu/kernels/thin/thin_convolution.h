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
/// Every run of pixels reads all the weights, from the first-level cache or in order from the
/// second.
inline constexpr int64_t kMostThinWeights = 16 * 1024;
/// Every panel passes over a run of this many pixels, while they are in the first-level cache.
inline constexpr int64_t kThinRunPixels = 96;
/// The pixels at each end of a row that are read from a padded copy, and the room for one.
inline constexpr int64_t kThinEdgePixels = ThinTilePixels(2);
inline constexpr int64_t kThinPatchFloats = 2048;

/// Whole tiles of every panel.
inline constexpr int kThinPixelUnit = kVectorRegisters == 32 ? 8 : 12;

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

  /// Where a column's weight for step 0 or 1 lies among those of two steps, or of a single one.
  int64_t PlaceOf(int64_t column, int64_t step, bool is_single) const {
    if (!is_paired) {
      return step * vectors * kLanes + column;
    }
    if (vectors == 1 || column >= kLanes) {
      return 2 * column + step;
    }
    return column % 2 == step || is_single ? column : kLanes + (column ^ 1);
  }

  void Run(ThinPass& pass, int64_t pixels) const {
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
    const int64_t pair_floats = panel.RowFloats(2);
    for (int64_t row = 0; row < shape.y.kernel; ++row, target += panel.RowFloats(depth)) {
      for (int64_t column = 0; column < panel.columns; ++column) {
        const float* source = static_cast<const float*>(weights.data) +
                              (first + column) * weights.column_stride + row * depth;
        float* even = target + panel.PlaceOf(column, 0, false);
        float* odd = target + panel.PlaceOf(column, 1, false);
        for (int64_t pair = 0; pair < depth / 2; ++pair) {
          even[pair * pair_floats] = source[2 * pair];
          odd[pair * pair_floats] = source[2 * pair + 1];
        }
        if (depth % 2 != 0) {
          target[depth / 2 * pair_floats + panel.PlaceOf(column, 0, true)] = source[depth - 1];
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

/// Goes through a block a line at a time. It changes one `ThinPass` field by field: a copy of the
/// whole would wait for all earlier stores, the results' among them.
class ThinLoop {
 public:
  explicit ThinLoop(const ThinBlock& block) : block_(block), shape_(*block.shape) {
    const SlidingAxis& x = shape_.x;
    const auto first_from = [&](int64_t column) {
      return Least(x.output, DivideRoundingUp(Most(column, 0), x.stride));
    };
    inside_begin_ = first_from(x.padding);
    inside_end_ = first_from(x.padding + x.input - x.kernel + 1);
    pass_.step = x.stride * block.pixel_stride;
    pass_.depth = x.kernel * shape_.inputs;
    pass_.residual_stride = block.destination.residual_stride;
    pass_.activation = TileActivation(block.destination);
    pass_.prefetch = pass_.prefetch_step = 0;
    const auto* bias = static_cast<const float*>(block.destination.bias);
    for (int64_t column = 0; column < shape_.outputs; column += kLanes) {
      Store(bias_ + column,
            bias == nullptr ? Floats{} : LoadUpTo(bias + column, shape_.outputs - column));
    }
  }

  void Run() {
    const int64_t width = shape_.x.output;
    int64_t row = block_.first_pixel / width;
    int64_t first = block_.first_pixel - row * width;
    for (int64_t done = 0; done < block_.end_pixel - block_.first_pixel; first = 0) {
      const int64_t rows = RowsInOneLine(row);
      const int64_t end = Least(first + block_.end_pixel - block_.first_pixel - done, rows * width);
      AimAtRow(row);
      if (block_.streams_input) {
        AimPrefetch(first);
      }
      RunLine(first, end, rows > 1 ? end : inside_end_, done - first);
      done += end - first;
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

  /// Finds the window of an output row's first pixel, whose left part may be padding.
  void AimAtRow(int64_t row) {
    const SlidingAxis& y = shape_.y;
    pass_.first_row = pass_.end_row = 0;
    for (int64_t tap = 0; tap < y.kernel; ++tap) {
      const int64_t source = row * y.stride - y.padding + tap * y.dilation;
      if (source < 0) {
        pass_.first_row = tap + 1;
      } else if (source < y.input) {
        pass_.end_row = tap + 1;
        const int64_t place = source < block_.ring_rows ? source : source % block_.ring_rows;
        offsets_[tap] = place * block_.row_stride - shape_.x.padding * block_.pixel_stride;
      }
    }
  }

  /// The panels share out what lies a run ahead, or the rows that are new to the next line.
  void AimPrefetch(int64_t first) {
    if (pass_.first_row >= pass_.end_row || block_.pixel_stride != shape_.inputs) {
      return;
    }
    int64_t panels = 0;
    for (int64_t left = shape_.outputs; left > 0; left -= ThinPanel(left).columns) {
      ++panels;
    }
    const int64_t step = Least(shape_.y.stride, shape_.y.kernel) * pass_.step;
    const int64_t lead = shape_.y.kernel > 1 ? block_.row_stride : kThinRunPixels * step;
    pass_.prefetch = reinterpret_cast<uintptr_t>(block_.image) +
                     (offsets_[pass_.end_row - 1] + lead + first * step) * sizeof(float);
    pass_.prefetch_step = DivideRoundingUp(step * sizeof(float), panels);
  }

  /// The line's pixel 0 would be the destination's row `origin`. Its ends are whole tiles, and are
  /// copied well before they are read, so that no load waits for the copy.
  void RunLine(int64_t first, int64_t end, int64_t inside_end, int64_t origin) {
    const auto whole = [](int64_t pixels) { return pixels / kThinEdgePixels * kThinEdgePixels; };
    const int64_t begin =
        Least(end, first + whole(Most(0, inside_begin_ - first) + kThinEdgePixels - 1));
    const int64_t stop = end <= inside_end ? end : begin + whole(Most(0, inside_end - begin));
    Patch(first, begin, patches_[0]);
    Patch(stop, end, patches_[1]);
    pass_.offsets = offsets_;
    for (int64_t pixel = begin; pixel < stop; pixel += kThinRunPixels) {
      pass_.input = block_.image + pixel * pass_.step;
      Multiply(origin + pixel, Least(kThinRunPixels, stop - pixel));
    }
    RunEdge(first, begin, origin, patches_[0]);
    RunEdge(stop, end, origin, patches_[1]);
  }

  /// The first tile's pixels are in the patch already.
  void RunEdge(int64_t first, int64_t end, int64_t origin, float* patch) {
    for (int64_t pixel = first; pixel < end; pixel += kThinEdgePixels) {
      pass_.input = patch;
      pass_.offsets = patch_offsets_;
      Multiply(origin + pixel, Least(kThinEdgePixels, end - pixel));
      Patch(pixel + kThinEdgePixels, end, patch);
    }
  }

  /// Makes a padded copy of what the first tile of the pixels [first, end) reads, if there are any.
  void Patch(int64_t first, int64_t end, float* patch) {
    if (first >= end) {
      return;
    }
    const int64_t span = ThinSpan(shape_, kThinEdgePixels);
    const int64_t left = (first * shape_.x.stride - shape_.x.padding) * shape_.inputs;
    const int64_t real_begin = Least(span, Most(0, -left));
    const int64_t real_end = Least(span, shape_.x.input * shape_.inputs - left);
    for (int64_t row = pass_.first_row; row < pass_.end_row; ++row) {
      patch_offsets_[row] = row * span;
      float* target = patch + row * span;
      const int64_t source = offsets_[row] + first * pass_.step;
      // A store may pass the end of its part, which the next part then overwrites.
      int64_t k = 0;
      for (; k < real_begin; k += kLanes) {
        Store(target + k, InOrder(Floats{}));
      }
      for (k = real_begin; k < real_end; k += kLanes) {
        Store(target + k, LoadUpTo(block_.image + (source + k), real_end - k));
      }
      for (; k < span; k += kLanes) {
        Store(target + k, InOrder(Floats{}));
      }
    }
  }

  /// Every panel, for pixels from the destination's row `first`.
  void Multiply(int64_t first, int64_t pixels) {
    const Destination& to = block_.destination;
    const auto* weights = reinterpret_cast<const float*>(block_.weights);
    const bool is_complete = pass_.activation.IsComplete();
    for (int64_t column = 0; column < shape_.outputs; column += pass_.columns) {
      const ThinPanel panel(shape_.outputs - column);
      const int64_t row_floats = panel.RowFloats(pass_.depth);
      pass_.column = column;
      pass_.columns = panel.columns;
      pass_.weights = weights + pass_.first_row * row_floats;
      pass_.bias = bias_ + column;
      pass_.residual =
          is_complete && to.residual != nullptr
              ? static_cast<const float*>(to.residual) + first * to.residual_stride + column
              : nullptr;
      pass_.output =
          is_complete ? static_cast<float*>(to.output) + first * to.output_stride + column : sums_;
      pass_.output_stride = is_complete ? to.output_stride : panel.columns;
      panel.Run(pass_, pixels);
      if (!is_complete) {
        FinishApart(pixels, FloatsFromRow(to, first));
      }
      weights += shape_.y.kernel * row_floats;
    }
  }

  /// Pixels without gaps are one long row, which fills every vector.
  void FinishApart(int64_t pixels, const Destination& to) {
    const int64_t columns = pass_.columns;
    if (columns == shape_.outputs && to.output_stride == columns && to.factors == nullptr &&
        (to.residual == nullptr || to.residual_stride == columns)) {
      FinishFloats(sums_, 0, 1, 0, pixels * columns, to);
    } else {
      FinishFloats(sums_, columns, pixels, pass_.column, columns, to);
    }
  }

  const ThinBlock& block_;
  const ThinShape& shape_;
  ThinPass pass_;
  /// The pixels of a row whose windows meet no padding at its sides.
  int64_t inside_begin_;
  int64_t inside_end_;
  int64_t offsets_[kMostThinKernelRows];
  int64_t patch_offsets_[kMostThinKernelRows];
  alignas(Floats) float bias_[kMostThinOutputs + kLanes];
  alignas(Floats) float patches_[2][kThinPatchFloats + kLanes];
  alignas(Floats) float sums_[kThinRunPixels * kMostThinVectors * kLanes];
};

inline bool SuitsThinTiles(const ThinShape& shape) {
  const SlidingAxis& x = shape.x;
  const bool has_edges = x.padding > 0 || (x.output - 1) * x.stride + x.kernel > x.input;
  if (x.dilation != 1 || shape.y.kernel > kMostThinKernelRows || shape.outputs > kMostThinOutputs ||
      (has_edges && shape.y.kernel * ThinSpan(shape, kThinEdgePixels) > kThinPatchFloats)) {
    return false;
  }
  // Under a deep row the GEMM is as quick, unless it leaves lanes idle. Those must be a large share
  // under a window, as its tiles run on from one row of the image to the next and these do not.
  const int64_t rest = shape.outputs % kPanelWidth;
  const bool has_idle_lanes = rest != 0 && rest <= kPanelWidth - kLanes / 2 &&
                              (shape.y.kernel * x.kernel == 1 || shape.outputs < 3 * kLanes);
  const int64_t depth = x.kernel * shape.inputs;
  return shape.y.kernel * depth * shape.outputs <= kMostThinWeights &&
         (depth <= 2 * kLanes || has_idle_lanes);
}

inline constexpr ThinKernel kThinKernel{kThinPixelUnit, SuitsThinTiles, ThinPackedBytes,
                                        PackThinPanels,
                                        [](const ThinBlock& block) { ThinLoop(block).Run(); }};
inline constexpr ThinKernel kNoThinKernel{1, [](const ThinShape&) { return false; }, nullptr,
                                          nullptr, nullptr};

}  // namespace tenon::cpu::TENON_ISA
