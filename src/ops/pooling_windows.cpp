#include "ops/pooling_windows.h"

namespace tenon {

PoolingWindows::PoolingWindows(const ops::Pooling& pooling, const TensorInfo& input,
                               const Strides& input_strides, const TensorInfo& output,
                               const Strides& output_strides)
    : axes_(ToVolume(ResolveWindow(pooling, input.shape))),
      function_(ReductionOf(pooling)),
      counts_padding_(pooling.count_padding),
      input_(input.shape.Rank(), input_strides),
      output_(output.shape.Rank(), output_strides),
      images_(input.shape[0]),
      channels_(input.shape[input.shape.Rank() - 1]),
      input_size_(static_cast<int64_t>(SizeOf(input.type))),
      output_size_(static_cast<int64_t>(SizeOf(output.type))) {
  // A step beyond the axis's end is never taken, and might overflow.
  const auto& [z, y, x] = axes_;
  tap_strides_ = {std::min(z.dilation, z.input) * input_.plane,
                  std::min(y.dilation, y.input) * input_.row,
                  std::min(x.dilation, x.input) * input_.pixel};
  window_stride_ = std::min(x.stride, x.input) * input_.pixel;
}

MaximumFinder::MaximumFinder(const ops::MaxPoolingIndices& op, const TensorInfo& input,
                             const PoolingWindows& windows)
    : axes_(windows.Axes()), reader_(input) {
  const auto& [z, y, x] = axes_;
  numbering_ = op.column_major ? std::array<int64_t, 3>{1, z.input, z.input * y.input}
                               : std::array<int64_t, 3>{y.input * x.input, x.input, 1};
}

void MaximumFinder::operator()(const WindowReduction& reduction, const WindowSpans& spans) const {
  WindowSpans moved = spans;
  for (int64_t window = 0; window < reduction.windows; ++window) {
    moved[2].first = spans[2].first + window * axes_[2].stride;
    int64_t* positions = static_cast<int64_t*>(reduction.output) + window * reduction.output_step;
    ForEachRun(reader_, {window * reduction.input_step, reduction.channels},
               [&](ElementRun channels, int64_t done) {
                 Find(reduction, moved, channels, positions + done);
               });
  }
}

void MaximumFinder::Find(const WindowReduction& reduction, const WindowSpans& spans,
                         ElementRun channels, int64_t* positions) const {
  RunBuffer<int64_t> best;
  RunBuffer<int64_t> ranks;
  std::fill_n(best.begin(), channels.count, INT64_MIN);
  std::fill_n(positions, channels.count, -1);
  CountWork(channels.count);
  const auto number = [&](int axis, int64_t tap) {
    return (spans[axis].first + tap * axes_[axis].dilation) * numbering_[axis];
  };
  for (int64_t line = 0; line < reduction.planes * reduction.rows; ++line) {
    const int64_t plane = line / reduction.rows;
    const int64_t row = line % reduction.rows;
    const int64_t first =
        channels.first + plane * reduction.plane_stride + row * reduction.row_stride;
    for (int64_t column = 0; column < reduction.columns; ++column) {
      const int64_t position = number(0, plane) + number(1, row) + number(2, column);
      reader_.ReadRanks(reduction.input, {first + column * reduction.column_stride, channels.count},
                        ranks.data());
      for (int64_t channel = 0; channel < channels.count; ++channel) {
        positions[channel] = ranks[channel] > best[channel] ? position : positions[channel];
        best[channel] = std::max(best[channel], ranks[channel]);
      }
    }
  }
}

}  // namespace tenon
