// The windows of a pooling, which `reference` and `cpu` both walk.
#pragma once

#include "ops/runs.h"
#include "ops/volume.h"
#include "ops/window_reduction.h"

namespace tenon {

/// A window's real taps along one axis, and how many count in an average.
struct WindowSpan {
  int64_t first;
  int64_t taps;
  int64_t counted;
};

using WindowSpans = std::array<WindowSpan, 3>;

/// The divisor of an average. It is at least 1, so that a window of padding alone gives zero.
inline int64_t CountAveraged(const WindowSpans& spans) {
  return std::max<int64_t>(spans[0].counted * spans[1].counted * spans[2].counted, 1);
}

inline ops::ReduceFunction ReductionOf(const ops::Pooling& pooling) {
  return pooling.function == ops::PoolingFunction::Max ? ops::ReduceFunction::Maximum
                                                       : ops::ReduceFunction::Mean;
}

/// It takes a line of the output at a time: one row, of one plane of one image.
class PoolingWindows {
 public:
  PoolingWindows(const ops::Pooling& pooling, const TensorInfo& input, const Strides& input_strides,
                 const TensorInfo& output, const Strides& output_strides);

  const std::array<WindowAxis, 3>& Axes() const { return axes_; }
  int64_t Lines() const { return images_ * axes_[0].output * axes_[1].output; }
  /// The elements that a line reads, at most.
  double TapsInLine() const {
    const auto& [z, y, x] = axes_;
    return static_cast<double>(x.output * channels_) *
           static_cast<double>(z.kernel * y.kernel * x.kernel);
  }

  /// Calls `pool(reduction, spans)` for each group of windows that have the same taps, in lines
  /// [begin, end). The spans are those of the group's first window.
  template <class Pool>
  void Run(const void* input, void* output, int64_t begin, int64_t end, const Pool& pool) const {
    const WindowAxis& z = axes_[0];
    const WindowAxis& y = axes_[1];
    for (int64_t line = begin; line < end; ++line) {
      const int64_t image = line / y.output / z.output;
      const int64_t plane = line / y.output % z.output;
      const int64_t row = line % y.output;
      const int64_t first = image * output_.image + plane * output_.plane + row * output_.row;
      RunRow(static_cast<const std::byte*>(input) + image * input_.image * input_size_,
             SpanAt(z, plane), SpanAt(y, row),
             static_cast<std::byte*>(output) + first * output_size_, pool);
    }
  }

 private:
  WindowSpan SpanAt(const WindowAxis& axis, int64_t position) const {
    if (axis.Source(position, 0) >= 0 && axis.Source(position, axis.kernel - 1) < axis.input) {
      return {axis.Source(position, 0), axis.kernel, axis.kernel};
    }
    const TapRange taps = axis.TapsInData(position);
    return {taps.Count() > 0 ? axis.Source(position, taps.begin) : 0, taps.Count(),
            counts_padding_ ? axis.TapsInPadding(position).Count() : taps.Count()};
  }

  template <class Pool>
  void RunRow(const std::byte* image, WindowSpan planes, WindowSpan rows, std::byte* output,
              const Pool& pool) const {
    const WindowAxis& x = axes_[2];
    for (int64_t pixel = 0, windows = 0; pixel < x.output; pixel += windows) {
      const WindowSpan columns = SpanAt(x, pixel);
      // The windows that lie wholly in the data go together.
      windows = 1;
      if (columns.taps == x.kernel) {
        const int64_t room = x.input - 1 - x.Source(pixel, x.kernel - 1);
        windows = std::min(x.output - pixel, 1 + room / x.stride);
      }
      const int64_t first =
          planes.first * input_.plane + rows.first * input_.row + columns.first * input_.pixel;
      pool(WindowReduction{.function = function_,
                           .input = image + first * input_size_,
                           .rows = rows.taps,
                           .row_stride = tap_strides_[1],
                           .columns = columns.taps,
                           .column_stride = tap_strides_[2],
                           .channels = channels_,
                           .output = output + pixel * output_.pixel * output_size_,
                           .windows = windows,
                           .input_step = window_stride_,
                           .output_step = output_.pixel,
                           .planes = planes.taps,
                           .plane_stride = tap_strides_[0]},
           WindowSpans{planes, rows, columns});
    }
  }

  std::array<WindowAxis, 3> axes_;
  ops::ReduceFunction function_;
  bool counts_padding_;
  ImageStrides input_;
  ImageStrides output_;
  int64_t images_;
  int64_t channels_;
  int64_t input_size_;
  int64_t output_size_;
  std::array<int64_t, 3> tap_strides_{};
  int64_t window_stride_;
};

/// `MaxPoolingIndices` in any encoding: where each window has its first NaN or else its first
/// maximum, or -1 if it is all padding.
class MaximumFinder {
 public:
  MaximumFinder(const ops::MaxPoolingIndices& op, const TensorInfo& input,
                const PoolingWindows& windows);

  /// A `pool` for those windows.
  void operator()(const WindowReduction& reduction, const WindowSpans& spans) const;

 private:
  void Find(const WindowReduction& reduction, const WindowSpans& spans, ElementRun channels,
            int64_t* positions) const;

  std::array<WindowAxis, 3> axes_;
  RunReader reader_;
  /// What a step along each axis adds to a position's number.
  std::array<int64_t, 3> numbering_{};
};

}  // namespace tenon
