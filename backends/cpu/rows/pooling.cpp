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
                              .plan = Plan<Pooling>,
                              .accepts = AcceptsDenseChannels,
                              .plan_strips = PlanRowByRow};
const Implementation kPoolingIndices{SupportsIndices, Plan<PoolingIndices>, AcceptsDenseChannels};

}  // namespace tenon::cpu
