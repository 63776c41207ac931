#include "cpu/parallel.h"
#include "cpu/routines/folder.h"
#include "cpu/routines/routines.h"
#include "cpu/routines/windows.h"
#include "ops/window.h"

namespace tenon::cpu {
namespace {

ops::ReduceFunction FunctionOf(const Layer& layer) {
  return layer.Op().As<ops::Pooling>().function == ops::PoolingFunction::Max
             ? ops::ReduceFunction::Maximum
             : ops::ReduceFunction::Mean;
}

class Pooling final : public Routine {
 public:
  explicit Pooling(const Request& request)
      : Routine(IsFloat32(request.inputs[0].info) ? "pooling_f32" : "pooling_q8", request),
        folder_(request, FunctionOf(request.layer)),
        counts_padding_(request.layer.Op().As<ops::Pooling>().count_padding),
        input_(request.inputs[0]),
        output_(request.outputs[0]),
        images_(request.inputs[0].info.shape[0]),
        channels_(request.inputs[0].Channels()),
        element_size_(request.inputs[0].ElementSize()) {
    const WindowGeometry window =
        ResolveWindow(request.layer.Op().As<ops::Pooling>(), request.inputs[0].info.shape);
    y_ = window.rank == 2 ? window.axes[0] : WindowAxis{};
    x_ = window.axes[window.rank - 1];
  }

  void Run(const Addresses& addresses) const override {
    const double cycles =
        static_cast<double>(x_.output * channels_) * static_cast<double>(y_.kernel * x_.kernel) / 8;
    RunRanges(Pool(), images_ * y_.output, cycles, [&](int64_t begin, int64_t end) {
      for (int64_t line = begin; line < end; ++line) {
        const int64_t image = line / y_.output;
        const int64_t row = line % y_.output;
        PoolRow(addresses.inputs[0] + image * input_.image * element_size_, row,
                addresses.outputs[0] + (image * output_.image + row * output_.row) * element_size_);
      }
    });
  }

 private:
  /// A window's real taps along one axis, and how many count in an average.
  struct Span {
    int64_t first;
    int64_t taps;
    int64_t counted;
  };

  Span SpanAt(const WindowAxis& axis, int64_t position) const {
    if (axis.Source(position, 0) >= 0 && axis.Source(position, axis.kernel - 1) < axis.input) {
      return {axis.Source(position, 0), axis.kernel, axis.kernel};
    }
    const TapRange taps = axis.TapsInData(position);
    return {taps.Count() > 0 ? axis.Source(position, taps.begin) : 0, taps.Count(),
            counts_padding_ ? axis.TapsInPadding(position).Count() : taps.Count()};
  }

  void PoolRow(const std::byte* image, int64_t row, std::byte* output) const {
    const Span rows = SpanAt(y_, row);
    for (int64_t pixel = 0, windows = 0; pixel < x_.output; pixel += windows) {
      const Span columns = SpanAt(x_, pixel);
      // The windows that lie wholly in the data go together.
      windows = 1;
      if (columns.taps == x_.kernel) {
        const int64_t room = x_.input - 1 - x_.Source(pixel, x_.kernel - 1);
        windows = std::min(x_.output - pixel, 1 + room / x_.stride);
      }
      const int64_t first = rows.first * input_.row + columns.first * input_.pixel;
      folder_.Run({.function = {},
                   .input = image + first * element_size_,
                   .rows = rows.taps,
                   .row_stride = y_.dilation * input_.row,
                   .columns = columns.taps,
                   .column_stride = x_.dilation * input_.pixel,
                   .channels = channels_,
                   .output = output + pixel * output_.pixel * element_size_,
                   .windows = windows,
                   .input_step = x_.stride * input_.pixel,
                   .output_step = output_.pixel},
                  std::max<int64_t>(rows.counted * columns.counted, 1));
    }
  }

  Folder folder_;
  bool counts_padding_;
  ImageStrides input_;
  ImageStrides output_;
  int64_t images_;
  int64_t channels_;
  int64_t element_size_;
  WindowAxis y_;
  WindowAxis x_;
};

Support SupportsPooling(const Layer& layer) {
  const auto& pooling = layer.Op().As<ops::Pooling>();
  const Support window = SupportWindow(pooling.window, std::ssize(pooling.kernel));
  return window.supported ? Folder::Supports(layer, FunctionOf(layer)) : window;
}

}  // namespace

const Implementation kPooling{SupportsPooling, Plan<Pooling>,
                              [](int, const Layout& layout) { return layout.HasDenseChannels(); }};

}  // namespace tenon::cpu
