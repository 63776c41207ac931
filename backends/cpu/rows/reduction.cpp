#include "cpu/movement/strided_copy.h"
#include "cpu/parallel.h"
#include "cpu/routines.h"
#include "cpu/rows/reducer.h"
#include "ops/axes.h"

namespace tenon::cpu {
namespace {

/// Reduces the middle of [outer, length, inner]. Axes that do not lie together are first gathered
/// at the end, in scratch.
class Reduce final : public Routine {
 public:
  explicit Reduce(const Request& request)
      : Routine(Reducer::ChooseName(request, request.layer.Op().As<ops::Reduce>().function,
                                    {"reduce_f32", "reduce_q8", "reduce_wide"}),
                request),
        reducer_(request, request.layer.Op().As<ops::Reduce>().function),
        input_size_(request.inputs[0].ElementSize()),
        output_size_(request.outputs[0].ElementSize()) {
    const Layout& input = request.inputs[0];
    const AxisSet reduced = ResolveReducedAxes(request.layer.Op().As<ops::Reduce>(),
                                               Request::ShapeOperands(request).Get())
                                .value();
    bool is_scattered = false;
    for (int axis = 0; axis < input.info.shape.Rank(); ++axis) {
      const int64_t size = input.info.shape[axis];
      is_scattered |= reduced[axis] && size != 1 && split_.inner != 1;
      (reduced[axis] ? split_.length : split_.length == 1 ? split_.outer : split_.inner) *= size;
    }
    if (is_scattered) {
      GatherAxes(input, reduced);
    }
  }

  void Run(const Addresses& addresses) const override {
    // Threads share out slices of the inner axis too, since a global pooling has no outer one.
    constexpr int64_t kSlice = 128;
    const std::byte* input = addresses.inputs[0];
    if (gather_) {
      gather_->Run(Kernels(), Pool(), input, addresses.scratch);
      input = addresses.scratch;
    }
    const int64_t length = split_.length;
    const int64_t inner = split_.inner;
    const int64_t slices = DivideRoundingUp(inner, kSlice);
    const double cycles =
        20 + static_cast<double>(length * std::min(inner, kSlice)) * reducer_.CyclesEach();
    RunRanges(Pool(), split_.outer * slices, cycles, [&](int64_t begin, int64_t end) {
      const int64_t windows = slices == 1 ? end - begin : 1;
      for (int64_t index = begin; index < end; index += windows) {
        const int64_t outer = index / slices;
        const int64_t first = index % slices * kSlice;
        reducer_.Run({.function = {},
                      .input = input + (outer * length * inner + first) * input_size_,
                      .rows = 1,
                      .row_stride = 0,
                      .columns = length,
                      .column_stride = inner,
                      .channels = std::min(kSlice, inner - first),
                      .output = addresses.outputs[0] + (outer * inner + first) * output_size_,
                      .windows = windows,
                      .input_step = length * inner,
                      .output_step = inner},
                     length);
      }
    });
  }

 private:
  void GatherAxes(const Layout& input, AxisSet reduced) {
    Layout ordered{{input.info.type}};
    for (const bool wanted : {false, true}) {
      for (int axis = 0; axis < input.info.shape.Rank(); ++axis) {
        if (reduced[axis] == wanted) {
          ordered.strides[ordered.info.shape.Rank()] = input.strides[axis];
          ordered.info.shape.Append(input.info.shape[axis]);
        }
      }
    }
    gather_.emplace(ordered, DenseStrides(ordered.info.shape));
    Scratch().Reserve(input.info.ByteSize());
    split_ = {split_.outer * split_.inner, split_.length, 1};
  }

  Reducer reducer_;
  int64_t input_size_;
  int64_t output_size_;
  AxisSplit split_;
  std::optional<StridedCopy> gather_;
};

Support SupportsReduce(const Layer& layer) {
  return Reducer::Supports(layer, layer.Op().As<ops::Reduce>().function);
}

}  // namespace

const Implementation kReduce{SupportsReduce, Plan<Reduce>};

}  // namespace tenon::cpu
