// The operators that are a few strided copies, and those that only report a shape.
#include <cstring>

#include "base/memory_budget.h"
#include "cpu/fusion/strips.h"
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

std::unique_ptr<Routine> PlanReshape(const Request& request) {
  return PlanOneCopy("copy", request, DenseStrides(request.outputs[0].info.shape));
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

/// Copies the data that cropping leaves, and then grows that box to the whole output one axis at a
/// time, from the constant or from what the box already holds.
class PadCopies {
 public:
  explicit PadCopies(const Request& request)
      : mode_(request.layer.Op().As<ops::Pad>().mode),
        output_(request.outputs[0]),
        box_(output_),
        constant_slot_(request.layer.Input(2) != nullptr ? 2 : Copies::kFromValues),
        copies_(std::make_unique<Copies>("pad", request)) {
    Tensor zero({output_.info.type, {}, output_.info.quantization});
    const MutableTensorView zero_view = zero.MutableView();
    ElementWriter(zero_view).SetReal(0, 0);
    copies_->SetValues(std::move(zero));

    const Layout& input = request.inputs[0];
    const PadAmounts amounts = ResolvePad(Request::ShapeOperands(request).Get());
    int64_t source = 0;
    for (int axis = 0; axis < input.info.shape.Rank(); ++axis) {
      const int64_t size = amounts.shape[axis];
      const int64_t before = amounts.before[axis];
      starts_[axis] = std::clamp<int64_t>(before, 0, size);
      box_.info.shape[axis] =
          std::clamp<int64_t>(before + input.info.shape[axis], 0, size) - starts_[axis];
      source += box_.info.shape[axis] > 0 ? (starts_[axis] - before) * input.strides[axis] : 0;
      corner_ += starts_[axis] * output_.strides[axis];
    }
    copies_->Add({0, source}, {box_.info, input.strides}, {0, corner_}, output_.strides);
  }

  std::unique_ptr<Routine> Finish() {
    for (int axis = output_.info.shape.Rank() - 1; axis >= 0; --axis) {
      const int64_t kept = box_.info.shape[axis];
      const int64_t size = output_.info.shape[axis];
      Fill(axis, -starts_[axis], 0);
      Fill(axis, kept, size - starts_[axis]);
      corner_ -= starts_[axis] * output_.strides[axis];
      box_.info.shape[axis] = size;
    }
    return std::move(copies_);
  }

 private:
  /// Positions that copy evenly spaced ones.
  struct Run {
    int64_t source;
    int64_t step;
    int64_t length;
  };

  /// The longest run from `position`, which lies outside the box's `kept` elements.
  Run RunFrom(int64_t position, int64_t kept) const {
    const auto wrap = [&](int64_t period) { return (position % period + period) % period; };
    if (mode_ == ops::PadMode::Constant || mode_ == ops::PadMode::Edge || kept == 1) {
      return {position < 0 ? 0 : kept - 1, 0, INT64_MAX};
    }
    if (mode_ == ops::PadMode::Wrap) {
      return {wrap(kept), 1, kept - wrap(kept)};
    }
    const int64_t repeated_edge = mode_ == ops::PadMode::Symmetric ? 1 : 0;
    const int64_t period = 2 * (kept - 1 + repeated_edge);
    const int64_t phase = wrap(period);
    return phase < kept ? Run{phase, 1, kept - phase}
                        : Run{period - repeated_edge - phase, -1, period - phase};
  }

  /// Positions count from the box's start along `axis`.
  void Fill(int axis, int64_t position, int64_t end) {
    const int64_t stride = output_.strides[axis];
    while (position < end) {
      const Run run = RunFrom(position, box_.info.shape[axis]);
      Layout source = box_;
      source.info.shape[axis] = std::min(run.length, end - position);
      source.strides[axis] *= run.step;
      Copies::Place from{Copies::kFromOutput, corner_ + run.source * stride};
      if (mode_ == ops::PadMode::Constant) {
        source.strides = {};
        from = {constant_slot_};
      }
      copies_->Add(from, source, {0, corner_ + position * stride}, output_.strides);
      position += source.info.shape[axis];
    }
  }

  ops::PadMode mode_;
  const Layout& output_;
  /// The part of the output that is written, and where it starts.
  Layout box_;
  Strides starts_{};
  int64_t corner_ = 0;
  int constant_slot_;
  std::unique_ptr<Copies> copies_;
};

std::unique_ptr<Routine> PlanPad(const Request& request) {
  return PadCopies(request).Finish();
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

bool AcceptsOutput(int slot, const Layout& /*layout*/) {
  return slot == -1;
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
const Implementation kReshape{SupportsAny, PlanReshape, AcceptsOutput};
const Implementation kShapeQuery{SupportsAny, PlanShapeQuery, AcceptsAny};

}  // namespace tenon::cpu
