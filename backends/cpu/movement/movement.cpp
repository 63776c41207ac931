// The operators that are a few strided copies, and those that only report a shape.
#include <cstring>

#include "base/memory_budget.h"
#include "cpu/fusion/strips.h"
#include "cpu/movement/channel_padding.h"
#include "cpu/movement/strided_copy.h"
#include "cpu/routines.h"
#include "graph/evaluation.h"
#include "ops/axes.h"
#include "ops/elements.h"
#include "tenon/backend/geometry.h"

namespace tenon::cpu {
namespace {

class Copies : public Routine {
 public:
  /// Sources that are not inputs.
  static constexpr int kFromOutput = -1;
  static constexpr int kFromValues = -2;

  /// A slot, and an element within its tensor.
  struct Place {
    int slot = 0;
    int64_t offset = 0;
  };

  Copies(std::string_view name, const Request& request)
      : Routine(name, request), element_size_(request.outputs[0].ElementSize()) {}

  void Add(Place from, const Layout& source, Place to, const Strides& target) {
    if (std::ranges::count(source.info.shape, 0) == 0) {
      CountWork(kCyclesPerCopy);
      copies_.emplace_back(from, to, source, target);
    }
  }

  void Clear() { copies_.clear(); }
  void SetValues(Tensor values) { values_ = std::move(values); }

  void Run(const Addresses& addresses) const final {
    const WorkMeter meter;
    for (const Copy& copy : copies_) {
      meter.Count(kCyclesPerCopy);
      const std::byte* tensor = copy.from.slot == kFromOutput ? addresses.outputs[0]
                                : copy.from.slot == kFromValues
                                    ? static_cast<const std::byte*>(values_->Data())
                                    : addresses.inputs[copy.from.slot];
      const std::byte* source = tensor + copy.from.offset * element_size_;
      std::byte* target = addresses.outputs[copy.to.slot] + copy.to.offset * element_size_;
      // A part that became a view of the whole is in place already.
      if (source != target) {
        copy.plan.Run(Kernels(), Pool(), source, target);
      }
    }
  }

 private:
  /// For one that is too short to count its own work.
  static constexpr int64_t kCyclesPerCopy = 1024;

  struct Copy {
    Copy(Place origin, Place destination, const Layout& source, const Strides& target)
        : from(origin), to(destination), plan(source, target) {}

    Place from;
    Place to;
    StridedCopy plan;
  };

  int64_t element_size_;
  BudgetedVector<Copy> copies_;
  std::optional<Tensor> values_;
};

/// Fills the output from input 0, read from `offset` with `strides`.
std::unique_ptr<Routine> PlanOneCopy(std::string_view name, const Request& request,
                                     const Strides& strides, int64_t offset = 0) {
  auto copies = std::make_unique<Copies>(name, request);
  copies->Add({0, offset}, {request.outputs[0].info, strides}, {}, request.outputs[0].strides);
  return copies;
}

/// With gaps on both sides, the elements pass through scratch.
class ReshapeWithGaps final : public Routine {
 public:
  explicit ReshapeWithGaps(const Request& request)
      : Routine("copy", request),
        gather_(request.inputs[0], DenseStrides(request.inputs[0].info.shape)),
        spread_(Layout::Dense(request.outputs[0].info), request.outputs[0].strides) {
    Scratch().Reserve(request.inputs[0].info.ByteSize());
  }

  void Run(const Addresses& addresses) const override {
    gather_.Run(Kernels(), Pool(), addresses.inputs[0], addresses.scratch);
    spread_.Run(Kernels(), Pool(), addresses.scratch, addresses.outputs[0]);
  }

 private:
  StridedCopy gather_;
  StridedCopy spread_;
};

std::unique_ptr<Routine> PlanReshape(const Request& request) {
  const Layout& input = request.inputs[0];
  const Layout& output = request.outputs[0];
  if (IsDense(input.info.shape, input.strides)) {
    return PlanOneCopy("copy", request, DenseStrides(output.info.shape));
  }
  if (!IsDense(output.info.shape, output.strides)) {
    return Plan<ReshapeWithGaps>(request);
  }
  auto copies = std::make_unique<Copies>("copy", request);
  copies->Add({}, input, {}, DenseStrides(input.info.shape));
  return copies;
}

std::unique_ptr<Routine> PlanExpand(const Request& request) {
  return PlanOneCopy("expand", request,
                     request.inputs[0].BroadcastTo(request.outputs[0].info.shape));
}

/// Broadcasts the axes of size 1 while it copies the data, and then doubles what the output holds
/// along each other axis.
std::unique_ptr<Routine> PlanTile(const Request& request) {
  const Layout& input = request.inputs[0];
  const Layout& output = request.outputs[0];
  auto copies = std::make_unique<Copies>("tile", request);
  Layout filled = output;
  for (int axis = 0; axis < input.info.shape.Rank(); ++axis) {
    filled.info.shape[axis] =
        input.info.shape[axis] == 1 ? output.info.shape[axis] : input.info.shape[axis];
  }
  copies->Add({}, {filled.info, input.BroadcastTo(filled.info.shape)}, {}, output.strides);
  for (int axis = output.info.shape.Rank() - 1; axis >= 0; --axis) {
    int64_t& done = filled.info.shape[axis];
    while (done < output.info.shape[axis]) {
      Layout part = filled;
      part.info.shape[axis] = std::min(done, output.info.shape[axis] - done);
      copies->Add({Copies::kFromOutput}, part, {0, done * output.strides[axis]}, output.strides);
      done += part.info.shape[axis];
    }
  }
  return copies;
}

std::unique_ptr<Routine> PlanTranspose(const Request& request) {
  const Layout& input = request.inputs[0];
  const AxisList permutation =
      ResolvePermutation(request.layer.Op().As<ops::Transpose>(), input.info.shape.Rank());
  Strides strides{};
  for (int axis = 0; axis < permutation.Count(); ++axis) {
    strides[axis] = input.strides[permutation[axis]];
  }
  return PlanOneCopy("transpose", request, strides);
}

std::unique_ptr<Routine> PlanSlice(const Request& request) {
  const SliceRange range = ResolveSlice(Request::ShapeOperands(request).Get());
  Strides strides = request.inputs[0].strides;
  int64_t offset = 0;
  for (int axis = 0; axis < range.shape.Rank(); ++axis) {
    offset += range.starts[axis] * strides[axis];
    strides[axis] *= range.shape[axis] > 1 ? range.steps[axis] : 1;
  }
  return PlanOneCopy("slice", request, strides, offset);
}

class Concat final : public Copies {
 public:
  explicit Concat(const Request& request)
      : Copies("concat", request), axis_(request.layer.Op().As<ops::Concat>().axis) {
    Resize(request);
  }

  bool Resize(const Request& request) override {
    const Layout& whole = request.outputs[0];
    const int axis = NormalizeAxis(axis_, whole.info.shape.Rank());
    Clear();
    int64_t position = 0;
    for (int slot = 0; slot < std::ssize(request.inputs); ++slot) {
      Add({slot}, request.inputs[slot], {0, position * whole.strides[axis]}, whole.strides);
      position += request.inputs[slot].info.shape[axis];
    }
    return true;
  }

 private:
  int axis_;
};

std::unique_ptr<Routine> PlanSplit(const Request& request) {
  const Layout& whole = request.inputs[0];
  const int axis = NormalizeAxis(request.layer.Op().As<ops::Split>().axis, whole.info.shape.Rank());
  auto copies = std::make_unique<Copies>("split", request);
  int64_t position = 0;
  for (int slot = 0; slot < std::ssize(request.outputs); ++slot) {
    const Layout& part = request.outputs[slot];
    copies->Add({0, position * whole.strides[axis]}, {part.info, whole.strides}, {slot},
                part.strides);
    position += part.info.shape[axis];
  }
  return copies;
}

/// Positions of the padding that copy evenly spaced ones of the data.
struct PadRun {
  int64_t source;
  int64_t step;
  int64_t length;
};

/// The longest run from `position`, which lies outside the `kept` elements.
PadRun PadRunFrom(ops::PadMode mode, int64_t position, int64_t kept) {
  const auto wrap = [&](int64_t period) { return (position % period + period) % period; };
  if (mode == ops::PadMode::Constant || mode == ops::PadMode::Edge || kept == 1) {
    return {position < 0 ? 0 : kept - 1, 0, INT64_MAX};
  }
  if (mode == ops::PadMode::Wrap) {
    return {wrap(kept), 1, kept - wrap(kept)};
  }
  const int64_t repeated_edge = mode == ops::PadMode::Symmetric ? 1 : 0;
  const int64_t period = 2 * (kept - 1 + repeated_edge);
  const int64_t phase = wrap(period);
  return phase < kept ? PadRun{phase, 1, kept - phase}
                      : PadRun{period - repeated_edge - phase, -1, period - phase};
}

/// Copies the data that cropping leaves, and then grows that box to the whole output one axis at a
/// time, from the constant or from what the box already holds.
std::unique_ptr<Routine> PlanPad(const Request& request) {
  if (std::unique_ptr<Routine> channels = PlanChannelPadding(request)) {
    return channels;
  }
  const ops::PadMode mode = request.layer.Op().As<ops::Pad>().mode;
  const Layout& input = request.inputs[0];
  const Layout& output = request.outputs[0];
  auto copies = std::make_unique<Copies>("pad", request);
  Tensor zero({output.info.type, {}, output.info.quantization});
  ElementWriter(zero.MutableView()).SetReal(0, 0);
  copies->SetValues(std::move(zero));
  const Copies::Place constant{request.layer.Input(2) != nullptr ? 2 : Copies::kFromValues};

  // The part of the output that is written, and where it starts.
  Layout box = output;
  Strides starts{};
  int64_t corner = 0;
  int64_t first_kept = 0;
  const PadAmounts amounts = ResolvePad(Request::ShapeOperands(request).Get());
  for (int axis = 0; axis < input.info.shape.Rank(); ++axis) {
    const int64_t size = amounts.shape[axis];
    const int64_t before = amounts.before[axis];
    starts[axis] = std::clamp<int64_t>(before, 0, size);
    box.info.shape[axis] =
        std::clamp<int64_t>(before + input.info.shape[axis], 0, size) - starts[axis];
    first_kept += box.info.shape[axis] > 0 ? (starts[axis] - before) * input.strides[axis] : 0;
    corner += starts[axis] * output.strides[axis];
  }
  copies->Add({0, first_kept}, {box.info, input.strides}, {0, corner}, output.strides);

  // Positions count from the box's start along `axis`.
  const auto fill = [&](int axis, int64_t position, int64_t end) {
    const int64_t stride = output.strides[axis];
    while (position < end) {
      const PadRun run = PadRunFrom(mode, position, box.info.shape[axis]);
      Layout source = box;
      source.info.shape[axis] = std::min(run.length, end - position);
      source.strides[axis] *= run.step;
      Copies::Place from{Copies::kFromOutput, corner + run.source * stride};
      if (mode == ops::PadMode::Constant) {
        source.strides = {};
        from = constant;
      }
      copies->Add(from, source, {0, corner + position * stride}, output.strides);
      position += source.info.shape[axis];
    }
  };
  for (int axis = output.info.shape.Rank() - 1; axis >= 0; --axis) {
    fill(axis, -starts[axis], 0);
    fill(axis, box.info.shape[axis], output.info.shape[axis] - starts[axis]);
    corner -= starts[axis] * output.strides[axis];
    box.info.shape[axis] = output.info.shape[axis];
  }
  return copies;
}

/// The answer is known as soon as the shapes are.
std::unique_ptr<Routine> PlanShapeQuery(const Request& request) {
  auto copies = std::make_unique<Copies>("shape", request);
  const Layout& output = request.outputs[0];
  copies->SetValues(Evaluate(request.layer.Op(), Request::ShapeOperands(request).Get())[0]);
  copies->Add({Copies::kFromValues}, Layout::Dense(output.info), {}, output.strides);
  return copies;
}

bool AcceptsAny(int /*slot*/, const Layout& /*layout*/) {
  return true;
}

}  // namespace

const Implementation kTranspose{.supports = SupportsAny,
                                .plan = PlanTranspose,
                                .accepts = AcceptsAny,
                                .plan_strips = PlanRowByRow};
const Implementation kConcat{SupportsAny, Plan<Concat>, AcceptsAny};
const Implementation kSplit{SupportsAny, PlanSplit, AcceptsAny};
const Implementation kSlice{SupportsAny, PlanSlice, AcceptsAny};
const Implementation kPad{SupportsAny, PlanPad, AcceptsAny};
const Implementation kExpand{SupportsAny, PlanExpand, AcceptsAny};
const Implementation kTile{SupportsAny, PlanTile, AcceptsAny};
const Implementation kReshape{SupportsAny, PlanReshape, AcceptsAny};
const Implementation kShapeQuery{SupportsAny, PlanShapeQuery, AcceptsAny};

}  // namespace tenon::cpu
