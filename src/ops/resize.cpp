#include "tenon/ops/resize.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "base/arithmetic.h"
#include "base/strided_copy.h"
#include "ops/axes.h"
#include "ops/data_movement.h"
#include "ops/generic_kernel.h"
#include "ops/resize_taps.h"
#include "ops/strided_walk.h"
#include "ops/validation.h"
#include "tenon/backend/geometry.h"
#include "tenon/backend/quantized.h"

namespace tenon {
namespace {

std::vector<TensorInfo> InferResize(const Operator& op, const Operands& inputs) {
  const auto& resize = op.As<ops::Resize>();
  const TensorInfo& input = inputs[0].Info();
  RequireWholeTensorScale(input);
  if (resize.interpolation != ops::Interpolation::Nearest) {
    RequireNumbers(input);
  }
  return {WithShape(input, ResolveResize(resize, inputs).shape)};
}

/// One axis at a time, between two buffers. `Sum` is float for the quantized formula, which works
/// on centered values, innermost axis first, and in bands if that order would swell the sums.
/// Otherwise it is double, and the axes that shrink go first, so that no sums outnumber both the
/// input and the output.
template <class Sum>
class InterpolationKernel final : public GenericKernel {
 public:
  explicit InterpolationKernel(const KernelSetup& setup)
      : input_shape_(setup.inputs[0].GetShape()),
        output_strides_(DenseStrides(setup.output.shape)),
        input_count_(input_shape_.ElementCount()),
        output_count_(setup.output.shape.ElementCount()),
        most_sums_(input_count_),
        is_banded_(kIsCentered && SwellsOnTheWay(input_shape_, setup.output.shape)),
        reader_(setup.inputs[0].Info()),
        writer_(setup.output) {
    const auto& resize = setup.op.As<ops::Resize>();
    const ResizeGeometry geometry = ResolveResize(resize, setup.inputs);
    Shape shape = input_shape_;
    for (const bool goes_first : {true, false}) {
      for (int axis = shape.Rank() - 1; axis >= 0; --axis) {
        const bool shrinks = geometry.shape[axis] < input_shape_[axis];
        if (geometry.axes[axis].IsUnchanged() || (kIsCentered || shrinks) != goes_first) {
          continue;
        }
        passes_.push_back({axis, SplitAtAxis(shape, axis), geometry.shape[axis],
                           BudgetedTaps(resize, geometry.axes[axis])});
        shape[axis] = geometry.shape[axis];
        most_sums_ = std::max(most_sums_, shape.ElementCount());
      }
    }
    if (is_banded_) {
      most_sums_ = std::max(output_count_, (std::ssize(passes_) + 1) * input_count_);
    }
  }

  size_t ScratchBytes() const override {
    return CheckedMultiply<size_t>(most_sums_, 2 * sizeof(Sum));
  }

  void Run(const KernelCall& call) const override {
    Sum* sums = reinterpret_cast<Sum*>(call.scratch);
    Sum* spare = sums + most_sums_;
    ForEachRunOf(call, input_count_, reader_, [&](ElementRun run) {
      RunBuffer<std::conditional_t<kIsCentered, int64_t, double>> values;
      reader_.Read(call.input, run, values.data());
      std::copy_n(values.begin(), run.count, sums + run.first);
    });
    if (is_banded_) {
      RunInBands(call, passes_, input_shape_, sums, spare);
      sums = spare;
    } else {
      for (const Pass& pass : passes_) {
        RunPass(call, pass.taps, pass.split, 0, pass.positions, sums, spare);
        std::swap(sums, spare);
      }
    }
    const bool rounds = writer_.IsExact();
    ForEachRunOf(call, output_count_, writer_, [&](ElementRun run) {
      const float ratio = quantized::Ratio(reader_.Scale(0), writer_.Scale(run.first));
      for (Sum& sum : std::span(sums + run.first, run.count)) {
        sum = kIsCentered ? sum * ratio : rounds ? std::rint(sum) : sum;
      }
      writer_.Write(sums + run.first, call.outputs[0], run);
    });
  }

 private:
  static constexpr bool kIsCentered = std::is_same_v<Sum, float>;

  struct Pass {
    int axis;
    /// Of the pass's input.
    AxisSplit split;
    int64_t positions;
    BudgetedTaps taps;
  };

  /// Covers a tensor of `count` elements with calls of `visit(run)`.
  template <class Visit>
  static void ForEachRunOf(const KernelCall& call, int64_t count, const ElementEncoding& encoding,
                           const Visit& visit) {
    call.ForEach(DivideRoundingUp(count, kRunLength), 4 * kRunLength, [&](int64_t index, int) {
      const int64_t first = index * kRunLength;
      ForEachRun(encoding, {first, std::min(kRunLength, count - first)},
                 [&](ElementRun run, int64_t /*done*/) { visit(run); });
    });
  }

  /// Each pass makes no more positions at a time than its axis had, so their sums fit in the
  /// input's size, and lie after the pass's own input.
  void RunInBands(const KernelCall& call, std::span<const Pass> passes, Shape shape, Sum* input,
                  Sum* output) const {
    if (passes.empty()) {
      return CopyStrided(shape, sizeof(Sum), input, DenseStrides(shape), output, output_strides_);
    }
    const Pass& pass = passes.front();
    const AxisSplit split = SplitAtAxis(shape, pass.axis);
    Sum* sums = input + input_count_;
    for (int64_t start = 0; start < pass.positions; start += split.length) {
      shape[pass.axis] = std::min(split.length, pass.positions - start);
      RunPass(call, pass.taps, split, start, shape[pass.axis], input, sums);
      RunInBands(call, passes.subspan(1), shape, sums, output + start * output_strides_[pass.axis]);
    }
  }

  /// Makes `positions` of the axis, from `start`.
  static void RunPass(const KernelCall& call, const ResizeTaps& taps, const AxisSplit& split,
                      int64_t start, int64_t positions, const Sum* input, Sum* output) {
    const int64_t inner = split.inner;
    const auto cycles = static_cast<double>(taps.count * (inner + 8));
    call.ForEach(split.outer * positions, cycles, [&](int64_t slice, int /*thread*/) {
      const Sum* block = input + slice / positions * split.length * inner;
      const int64_t first = (start + slice % positions) * taps.count;
      Sum* sums = output + slice * inner;
      std::fill_n(sums, inner, 0);
      for (int64_t tap = first; tap < first + taps.count; ++tap) {
        if (cycles > kPieceCycles) {
          CountWork(inner);
        }
        const auto weight = static_cast<Sum>(taps.weights[tap]);
        std::transform(sums, sums + inner, block + taps.indices[tap] * inner, sums,
                       [weight](Sum sum, Sum value) { return sum + weight * value; });
      }
    });
  }

  Shape input_shape_;
  Strides output_strides_;
  int64_t input_count_;
  int64_t output_count_;
  /// In each buffer.
  int64_t most_sums_;
  bool is_banded_;
  RunReader reader_;
  RunWriter writer_;
  std::vector<Pass> passes_;
};

void EvaluateResize(const Operator& op, const Operands& inputs,
                    std::span<const MutableTensorView> outputs) {
  const auto& resize = op.As<ops::Resize>();
  const bool copies = resize.interpolation == ops::Interpolation::Nearest &&
                      inputs[0].Info().GetEncoding() == outputs[0].Info().GetEncoding();
  if (!copies) {
    EvaluateGeneric(PlanInterpolation, op, inputs, outputs);
    if (resize.mapping != ops::CoordinateMapping::CropAndResize) {
      return;
    }
  }
  const ResizeGeometry geometry = ResolveResize(resize, inputs);
  std::vector<BudgetedTaps> taps;
  taps.reserve(geometry.shape.Rank());
  for (int axis = 0; axis < geometry.shape.Rank(); ++axis) {
    taps.emplace_back(resize, geometry.axes[axis]);
  }
  const Strides strides = DenseStrides(inputs[0].GetShape());
  const ElementWriter writer(outputs[0]);
  StridedWalk walk(geometry.shape);
  for (int64_t left = geometry.shape.ElementCount(); left > 0; --left, walk.Next()) {
    bool is_outside = false;
    int64_t nearest = 0;
    for (int axis = 0; axis < geometry.shape.Rank(); ++axis) {
      is_outside = is_outside || taps[axis].outside[walk.Position(axis)];
      nearest += taps[axis].indices[walk.Position(axis)] * strides[axis];
    }
    if (is_outside) {
      writer.SetReal(walk.Offset(), resize.extrapolation);
    } else if (copies) {
      std::memcpy(MutableElementAddress(outputs[0], walk.Offset()),
                  ElementAddress(inputs[0], nearest), SizeOf(writer.Type()));
    }
  }
}

}  // namespace

std::unique_ptr<GenericKernel> PlanInterpolation(const KernelSetup& setup) {
  if (setup.inputs[0].Info().quantization && setup.output.quantization) {
    return std::make_unique<InterpolationKernel<float>>(setup);
  }
  return std::make_unique<InterpolationKernel<double>>(setup);
}

const OperatorDefinition& ops::Resize::Definition() {
  // The region decides no shape, but back ends need it as early to lay out their taps.
  static constexpr OperatorDefinition kDefinition{.name = "Resize",
                                                  .max_inputs = 4,
                                                  .shape_operands = 0b1110,
                                                  .can_requantize = true,
                                                  .infer = InferResize,
                                                  .evaluate = EvaluateResize};
  return kDefinition;
}

}  // namespace tenon
