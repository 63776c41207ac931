#include "cpu/depthwise/windows.h"
#include "cpu/encodings.h"
#include "cpu/fusion/strips.h"
#include "cpu/parallel.h"
#include "cpu/routines.h"
#include "cpu/rows/reducer.h"
#include "ops/pooling_windows.h"

namespace tenon::cpu {
namespace {

PoolingWindows WindowsOf(const Request& request, const ops::Pooling& pooling) {
  const Layout& input = request.inputs[0];
  const Layout& output = request.outputs[0];
  return {pooling, input.info, input.strides, output.info, output.strides};
}

template <class Pool>
void RunLines(ThreadPool& threads, const PoolingWindows& windows, const Addresses& addresses,
              double cycles_each, const Pool& pool) {
  RunRanges(threads, windows.Lines(), cycles_each * windows.TapsInLine(),
            [&](int64_t begin, int64_t end) {
              windows.Run(addresses.inputs[0], addresses.outputs[0], begin, end, pool);
            });
}

class Pooling final : public Routine {
 public:
  explicit Pooling(const Request& request)
      : Routine("", request),
        reducer_(request, ReductionOf(request.layer.Op().As<ops::Pooling>())),
        windows_(WindowsOf(request, request.layer.Op().As<ops::Pooling>())) {
    Rename("pooling" + reducer_.Suffix());
  }

  void Run(const Addresses& addresses) const override {
    RunLines(Pool(), windows_, addresses, reducer_.CyclesEach(),
             [&](const WindowReduction& reduction, const WindowSpans& spans) {
               reducer_.Run(reduction, CountAveraged(spans));
             });
  }

 private:
  Reducer reducer_;
  PoolingWindows windows_;
};

/// The same pooling along one of its two axes only.
ops::Pooling AlongOneAxis(ops::Pooling pooling, int axis) {
  const auto reset = [&](std::vector<int64_t>& values, int64_t neutral) {
    if (!values.empty()) {
      values[1 - axis] = neutral;
    }
  };
  reset(pooling.kernel, 1);
  reset(pooling.window.strides, 1);
  reset(pooling.window.dilations, 1);
  reset(pooling.window.pads_before, 0);
  reset(pooling.window.pads_after, 0);
  return pooling;
}

/// Maxima of large windows that overlap: down the columns, and then along the rows of those.
class SeparableMaxPooling final : public Routine {
 public:
  SeparableMaxPooling(const Request& request, const ops::Pooling& pooling, const Layout& between)
      : Routine("", request),
        reducer_(request, ops::ReduceFunction::Maximum),
        down_(AlongOneAxis(pooling, 0), request.inputs[0].info, request.inputs[0].strides,
              between.info, between.strides),
        across_(AlongOneAxis(pooling, 1), between.info, between.strides, request.outputs[0].info,
                request.outputs[0].strides) {
    Rename("pooling_separable" + reducer_.Suffix());
    Scratch().Reserve(between.info.ByteSize());
  }

  void Run(const Addresses& addresses) const override {
    const auto pool = [&](const WindowReduction& reduction, const WindowSpans& /*spans*/) {
      reducer_.Run(reduction, 1);
    };
    const std::byte* between = addresses.scratch;
    RunLines(Pool(), down_, {addresses.inputs, {&addresses.scratch, 1}}, reducer_.CyclesEach(),
             pool);
    RunLines(Pool(), across_, {{&between, 1}, addresses.outputs}, reducer_.CyclesEach(), pool);
  }

 private:
  Reducer reducer_;
  PoolingWindows down_;
  PoolingWindows across_;
};

std::unique_ptr<Routine> PlanPooling(const Request& request) {
  const auto& pooling = request.layer.Op().As<ops::Pooling>();
  const TensorInfo& input = request.inputs[0].info;
  TensorInfo between = request.outputs[0].info;
  if (pooling.function != ops::PoolingFunction::Max || pooling.kernel.size() != 2 ||
      input.GetEncoding() != between.GetEncoding() || input.shape.ElementCount() == 0) {
    return Plan<Pooling>(request);
  }
  // The loads for a row of results. A store counts as two.
  const auto height = static_cast<double>(pooling.kernel[0]);
  const auto width = static_cast<double>(pooling.kernel[1]);
  const auto results = static_cast<double>(between.shape[2]);
  if (static_cast<double>(input.shape[2]) * (height + 2) + results * (width + 2) >=
      results * height * width) {
    return Plan<Pooling>(request);
  }
  between.shape[2] = input.shape[2];
  return std::make_unique<SeparableMaxPooling>(request, pooling, Layout::Dense(between));
}

class PoolingIndices final : public Routine {
 public:
  explicit PoolingIndices(const Request& request)
      : Routine("pooling_indices", request),
        windows_(WindowsOf(request, request.layer.Op().As<ops::MaxPoolingIndices>().pooling)),
        finder_(request.layer.Op().As<ops::MaxPoolingIndices>(), request.inputs[0].info, windows_) {
  }

  void Run(const Addresses& addresses) const override {
    RunLines(Pool(), windows_, addresses, 4, finder_);
  }

 private:
  PoolingWindows windows_;
  MaximumFinder finder_;
};

Support SupportsPooling(const Layer& layer) {
  const auto& pooling = layer.Op().As<ops::Pooling>();
  const Support window = SupportWindow(pooling.window);
  return window.supported ? Reducer::Supports(layer, ReductionOf(pooling)) : window;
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
                              .plan = PlanPooling,
                              .accepts = AcceptsDenseChannels,
                              .plan_strips = PlanRowByRow};
const Implementation kPoolingIndices{SupportsIndices, Plan<PoolingIndices>, AcceptsDenseChannels};

}  // namespace tenon::cpu
