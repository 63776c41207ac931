#include <cmath>

#include "cpu/depthwise/windows.h"
#include "cpu/encodings.h"
#include "cpu/fusion/strips.h"
#include "cpu/parallel.h"
#include "cpu/routines.h"
#include "cpu/rows/reducer.h"

namespace tenon::cpu {
namespace {

ops::ReduceFunction FunctionOf(const Layer& layer) {
  return layer.Op().As<ops::Pooling>().function == ops::PoolingFunction::Max
             ? ops::ReduceFunction::Maximum
             : ops::ReduceFunction::Mean;
}

/// A window's real taps along one axis, and how many count in an average.
struct Span {
  int64_t first;
  int64_t taps;
  int64_t counted;
};

Span SpanAt(const WindowAxis& axis, int64_t position, bool counts_padding) {
  if (axis.Source(position, 0) >= 0 && axis.Source(position, axis.kernel - 1) < axis.input) {
    return {axis.Source(position, 0), axis.kernel, axis.kernel};
  }
  const TapRange taps = axis.TapsInData(position);
  return {taps.Count() > 0 ? axis.Source(position, taps.begin) : 0, taps.Count(),
          counts_padding ? axis.TapsInPadding(position).Count() : taps.Count()};
}

/// The windows of a pooling, a row of the output at a time.
class PoolingWindows {
 public:
  PoolingWindows(const Request& request, const ops::Pooling& pooling)
      : axes_(ToVolume(ResolveWindow(pooling, request.inputs[0].info.shape))),
        counts_padding_(pooling.count_padding),
        input_(request.inputs[0]),
        output_(request.outputs[0]),
        images_(request.inputs[0].info.shape[0]),
        channels_(request.inputs[0].Channels()),
        input_size_(request.inputs[0].ElementSize()),
        output_size_(request.outputs[0].ElementSize()) {}

  const std::array<WindowAxis, 3>& Axes() const { return axes_; }

  /// Calls `pool(reduction, spans)` for each group of windows that have the same taps.
  template <class Pool>
  void Run(ThreadPool& threads, const Addresses& addresses, double cycles_each,
           const Pool& pool) const {
    const WindowAxis& z = axes_[0];
    const WindowAxis& y = axes_[1];
    const double cycles = cycles_each * static_cast<double>(axes_[2].output * channels_) *
                          static_cast<double>(z.kernel * y.kernel * axes_[2].kernel);
    RunRanges(threads, images_ * z.output * y.output, cycles, [&](int64_t begin, int64_t end) {
      for (int64_t line = begin; line < end; ++line) {
        const int64_t image = line / y.output / z.output;
        const int64_t plane = line / y.output % z.output;
        const int64_t row = line % y.output;
        const int64_t first = image * output_.image + plane * output_.plane + row * output_.row;
        RunRow(addresses.inputs[0] + image * input_.image * input_size_,
               SpanAt(z, plane, counts_padding_), SpanAt(y, row, counts_padding_),
               addresses.outputs[0] + first * output_size_, pool);
      }
    });
  }

 private:
  template <class Pool>
  void RunRow(const std::byte* image, Span planes, Span rows, std::byte* output,
              const Pool& pool) const {
    const WindowAxis& x = axes_[2];
    for (int64_t pixel = 0, windows = 0; pixel < x.output; pixel += windows) {
      const Span columns = SpanAt(x, pixel, counts_padding_);
      // The windows that lie wholly in the data go together.
      windows = 1;
      if (columns.taps == x.kernel) {
        const int64_t room = x.input - 1 - x.Source(pixel, x.kernel - 1);
        windows = std::min(x.output - pixel, 1 + room / x.stride);
      }
      const int64_t first =
          planes.first * input_.plane + rows.first * input_.row + columns.first * input_.pixel;
      pool(WindowReduction{.function = {},
                           .input = image + first * input_size_,
                           .rows = rows.taps,
                           .row_stride = axes_[1].dilation * input_.row,
                           .columns = columns.taps,
                           .column_stride = x.dilation * input_.pixel,
                           .channels = channels_,
                           .output = output + pixel * output_.pixel * output_size_,
                           .windows = windows,
                           .input_step = x.stride * input_.pixel,
                           .output_step = output_.pixel,
                           .planes = planes.taps,
                           .plane_stride = axes_[0].dilation * input_.plane},
           std::array{planes, rows, columns});
    }
  }

  std::array<WindowAxis, 3> axes_;
  bool counts_padding_;
  ImageStrides input_;
  ImageStrides output_;
  int64_t images_;
  int64_t channels_;
  int64_t input_size_;
  int64_t output_size_;
};

class Pooling final : public Routine {
 public:
  explicit Pooling(const Request& request)
      : Routine(Reducer::ChooseName(request, FunctionOf(request.layer),
                                    {"pooling_f32", "pooling_q8", "pooling_generic"}),
                request),
        reducer_(request, FunctionOf(request.layer)),
        windows_(request, request.layer.Op().As<ops::Pooling>()) {}

  void Run(const Addresses& addresses) const override {
    windows_.Run(Pool(), addresses, reducer_.CyclesEach(),
                 [&](const WindowReduction& reduction, const std::array<Span, 3>& spans) {
                   const int64_t count = spans[0].counted * spans[1].counted * spans[2].counted;
                   reducer_.Run(reduction, std::max<int64_t>(count, 1));
                 });
  }

 private:
  Reducer reducer_;
  PoolingWindows windows_;
};

class PoolingIndices final : public Routine {
 public:
  explicit PoolingIndices(const Request& request)
      : Routine("pooling_indices", request),
        windows_(request, request.layer.Op().As<ops::MaxPoolingIndices>().pooling),
        reader_(request.inputs[0].info) {
    const auto& [z, y, x] = windows_.Axes();
    numbering_ = request.layer.Op().As<ops::MaxPoolingIndices>().column_major
                     ? std::array<int64_t, 3>{1, z.input, z.input * y.input}
                     : std::array<int64_t, 3>{y.input * x.input, x.input, 1};
  }

  void Run(const Addresses& addresses) const override {
    windows_.Run(
        Pool(), addresses, 4, [&](const WindowReduction& reduction, std::array<Span, 3> spans) {
          for (int64_t window = 0; window < reduction.windows; ++window) {
            for (int64_t first = 0; first < reduction.channels; first += kRunLength) {
              Find(
                  reduction, spans,
                  {window * reduction.input_step + first,
                   std::min(kRunLength, reduction.channels - first)},
                  static_cast<int64_t*>(reduction.output) + window * reduction.output_step + first);
            }
            spans[2].first += windows_.Axes()[2].stride;
          }
        });
  }

 private:
  void Find(const WindowReduction& reduction, const std::array<Span, 3>& spans, ElementRun channels,
            int64_t* positions) const {
    RunBuffer<int64_t> best;
    RunBuffer<int64_t> ranks;
    std::fill_n(best.begin(), channels.count, INT64_MIN);
    std::fill_n(positions, channels.count, -1);
    const auto number = [&](int axis, int64_t tap) {
      return (spans[axis].first + tap * windows_.Axes()[axis].dilation) * numbering_[axis];
    };
    for (int64_t line = 0; line < reduction.planes * reduction.rows; ++line) {
      const int64_t plane = line / reduction.rows;
      const int64_t row = line % reduction.rows;
      const int64_t first =
          channels.first + plane * reduction.plane_stride + row * reduction.row_stride;
      for (int64_t column = 0; column < reduction.columns; ++column) {
        const int64_t position = number(0, plane) + number(1, row) + number(2, column);
        reader_.ReadRanks(reduction.input,
                          {first + column * reduction.column_stride, channels.count}, ranks.data());
        for (int64_t channel = 0; channel < channels.count; ++channel) {
          positions[channel] = ranks[channel] > best[channel] ? position : positions[channel];
          best[channel] = std::max(best[channel], ranks[channel]);
        }
      }
    }
  }

  PoolingWindows windows_;
  RunReader reader_;
  /// What a step along each axis adds to a position's number.
  std::array<int64_t, 3> numbering_{};
};

Support SupportsPooling(const Layer& layer) {
  const Support window = SupportWindow(layer.Op().As<ops::Pooling>().window);
  return window.supported ? Reducer::Supports(layer, FunctionOf(layer)) : window;
}

Support SupportsIndices(const Layer& layer) {
  const Support window = SupportWindow(layer.Op().As<ops::MaxPoolingIndices>().pooling.window);
  return window.supported ? SupportGeneric(layer) : window;
}

bool AcceptsDenseChannels(int /*slot*/, const Layout& layout) {
  return layout.HasDenseChannels();
}

}  // namespace

const Implementation kPooling{.supports = SupportsPooling,
                              .plan = Plan<Pooling>,
                              .accepts = AcceptsDenseChannels,
                              .plan_strips = PlanRowByRow};
const Implementation kPoolingIndices{SupportsIndices, Plan<PoolingIndices>, AcceptsDenseChannels};

}  // namespace tenon::cpu
