#include "cpu/encodings.h"
#include "cpu/movement/strided_copy.h"
#include "cpu/parallel.h"
#include "cpu/routines.h"
#include "cpu/rows/reducer.h"
#include "graph/constant_propagation.h"
#include "ops/axes.h"

namespace tenon::cpu {
namespace {

/// Threads share out slices of the inner axis too, since a global pooling has no outer one.
constexpr int64_t kReducedSlice = 128;

/// Into how many parts a line of floats is cut, so that threads have enough to share. The shapes
/// alone decide, as the order of a sum follows from it.
int64_t CountLineParts(const AxisSplit& split) {
  constexpr int64_t kEnoughTasks = 64;
  constexpr int64_t kLeastLength = 64;
  constexpr int64_t kLeastElements = 16 * 1024;
  const int64_t tasks = split.outer * DivideRoundingUp(split.inner, kReducedSlice);
  const int64_t parts =
      std::min({kEnoughTasks / std::max<int64_t>(tasks, 1), split.length / kLeastLength,
                split.length * std::min(split.inner, kReducedSlice) / kLeastElements});
  return std::max<int64_t>(parts, 1);
}

/// Reduces the data or, with a fused `SquaredDifference`, the squares of its distances from centers
/// that have the result's shape.
class Reduce final : public Routine {
 public:
  explicit Reduce(const Request& request)
      : Routine("", request),
        op_(request.layer.Op().As<ops::Reduce>()),
        reducer_(request, op_.function),
        has_centers_(request.fusion.differences != nullptr),
        input_size_(request.inputs[0].ElementSize()),
        output_size_(request.outputs[0].ElementSize()),
        split_(request.inputs[0].info.shape,
               ResolveReducedAxes(op_, Request::ShapeOperands(request).Get()).value()) {
    Rename((has_centers_ ? "variance" : "reduce") + reducer_.Suffix());
    const TensorInfo& input = request.inputs[0].info;
    if (split_.is_scattered) {
      gather_.emplace(Layout{{input.type, split_.shape}, split_.strides},
                      DenseStrides(split_.shape));
      Scratch().Reserve(input.ByteSize());
    }
    if (IsFloat32(input) && IsFloat32(request.outputs[0].info)) {
      parts_ = CountLineParts(split_);
      partial_ = Scratch().Reserve(parts_ > 1 ? parts_ * request.outputs[0].info.ByteSize() : 0);
    }
  }

  void Run(const Addresses& addresses) const override {
    const std::byte* input = addresses.inputs[0];
    if (gather_) {
      gather_->Run(Kernels(), Pool(), input, addresses.scratch);
      input = addresses.scratch;
    }
    const auto* centers =
        has_centers_ ? reinterpret_cast<const float*>(addresses.inputs[kCentersSlot]) : nullptr;
    if (parts_ == 1) {
      return RunPass({input, centers, split_.length, 1, split_.length, addresses.outputs[0]});
    }
    std::byte* partial = addresses.scratch + partial_;
    RunPass({input, centers, split_.length, parts_, 1, partial});
    RunPass({partial, nullptr, parts_, 1, split_.length, addresses.outputs[0]});
  }

 private:
  /// From [outer, length, inner] to [outer, parts, inner].
  struct Pass {
    const std::byte* input;
    const float* centers;
    int64_t length;
    int64_t parts;
    /// What a mean divides by.
    int64_t count;
    std::byte* output;
  };

  void RunPass(const Pass& pass) const {
    const int64_t inner = split_.inner;
    const int64_t slices = DivideRoundingUp(inner, kReducedSlice);
    const int64_t elements = pass.length / pass.parts * std::min(inner, kReducedSlice);
    const double cycles = 20 + static_cast<double>(elements) * reducer_.CyclesEach();
    RunRanges(Pool(), split_.outer * pass.parts * slices, cycles, [&](int64_t begin, int64_t end) {
      const int64_t windows = slices * pass.parts == 1 ? end - begin : 1;
      for (int64_t index = begin; index < end; index += windows) {
        const int64_t outer = index / slices / pass.parts;
        const int64_t part = index / slices % pass.parts;
        const int64_t first = index % slices * kReducedSlice;
        const int64_t start = pass.length * part / pass.parts;
        const WindowReduction reduction{
            .function = op_.function,
            .input = pass.input + ((outer * pass.length + start) * inner + first) * input_size_,
            .rows = 1,
            .row_stride = 0,
            .columns = pass.length * (part + 1) / pass.parts - start,
            .column_stride = inner,
            .channels = std::min(kReducedSlice, inner - first),
            .output = pass.output + (index / slices * inner + first) * output_size_,
            .windows = windows,
            .input_step = pass.length * inner,
            .output_step = inner};
        if (pass.centers == nullptr) {
          reducer_.Run(reduction, pass.count);
        } else {
          Kernels().sum_squared_differences(reduction, pass.centers + outer * inner + first, inner,
                                            static_cast<float>(pass.count));
        }
      }
    });
  }

  ops::Reduce op_;
  Reducer reducer_;
  bool has_centers_;
  int64_t input_size_;
  int64_t output_size_;
  ReducedSplit split_;
  std::optional<StridedCopy> gather_;
  int64_t parts_ = 1;
  /// In the scratch, after what is gathered.
  size_t partial_ = 0;
};

Support SupportsReduce(const Layer& layer) {
  return Reducer::Supports(layer, layer.Op().As<ops::Reduce>().function);
}

}  // namespace

const Layer* FindVariance(const Layer& differences, const IsFree& is_free) {
  if (!Applies<ops::Binary>(differences, ops::BinaryFunction::SquaredDifference)) {
    return nullptr;
  }
  const auto axes_of_mean = [](const Layer* layer) -> std::optional<AxisSet> {
    const auto* op = layer != nullptr ? layer->Op().If<ops::Reduce>() : nullptr;
    const bool is_mean = op != nullptr && op->function == ops::ReduceFunction::Mean &&
                         IsFloat32(layer->Input(0)->Info()) && IsFloat32(layer->Output()->Info()) &&
                         layer->Input(0)->Info().shape.HasRank();
    return is_mean ? ResolveReducedAxes(*op, StaticOperands(*layer).Get()) : std::nullopt;
  };
  const Layer* mean = differences.Input(1)->Producer();
  const Layer* variance = FusionGroup{&differences}.Next(is_free);
  const std::optional<AxisSet> axes = axes_of_mean(mean);
  const bool matches = axes && axes == axes_of_mean(variance) &&
                       mean->Input(0) == differences.Input(0) &&
                       mean->Op().As<ops::Reduce>().keep_axes;
  return matches ? variance : nullptr;
}

const Implementation kReduce{SupportsReduce, Plan<Reduce>};

}  // namespace tenon::cpu
