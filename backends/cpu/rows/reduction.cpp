#include "cpu/movement/strided_copy.h"
#include "cpu/parallel.h"
#include "cpu/routines.h"
#include "cpu/rows/reducer.h"
#include "ops/axes.h"

namespace tenon::cpu {
namespace {

class Reduce final : public Routine {
 public:
  explicit Reduce(const Request& request)
      : Routine("", request),
        op_(request.layer.Op().As<ops::Reduce>()),
        reducer_(request, op_.function),
        input_size_(request.inputs[0].ElementSize()),
        output_size_(request.outputs[0].ElementSize()),
        split_(request.inputs[0].info.shape,
               ResolveReducedAxes(op_, Request::ShapeOperands(request).Get()).value()) {
    Rename("reduce" + reducer_.Suffix());
    if (split_.is_scattered) {
      const TensorInfo& input = request.inputs[0].info;
      gather_.emplace(Layout{{input.type, split_.shape}, split_.strides},
                      DenseStrides(split_.shape));
      Scratch().Reserve(input.ByteSize());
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
        reducer_.Run({.function = op_.function,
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
  ops::Reduce op_;
  Reducer reducer_;
  int64_t input_size_;
  int64_t output_size_;
  ReducedSplit split_;
  std::optional<StridedCopy> gather_;
};

Support SupportsReduce(const Layer& layer) {
  return Reducer::Supports(layer, layer.Op().As<ops::Reduce>().function);
}

}  // namespace

const Implementation kReduce{SupportsReduce, Plan<Reduce>};

}  // namespace tenon::cpu
