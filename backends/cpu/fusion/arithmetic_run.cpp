#include "cpu/fusion/arithmetic_run.h"

#include <algorithm>
#include <array>
#include <optional>

#include "cpu/encodings.h"
#include "cpu/fusion/chaining.h"
#include "ops/axes.h"

namespace tenon::cpu {
namespace {

/// The input that a link's step changes: the carried one, or one of the result's shape.
int ChangedSlot(const PieceRequest& link) {
  return link.carried >= 0                                     ? link.carried
         : link.inputs[0].info.shape == link.output.info.shape ? 0
                                                               : link.inputs.size() - 1;
}

bool IsConstantTwo(const Value& value) {
  return value.GetConstant() != nullptr && value.Info().shape.ElementCount() == 1 &&
         value.GetConstant()->Load().As<float>()[0] == 2;
}

/// Without its operand.
std::optional<FloatStep> StepOf(const PieceRequest& link) {
  using enum FloatStep::Kind;
  const Layer& layer = *link.group.head;
  const int slot = ChangedSlot(link);
  const auto is_float = [](const Layout& layout) { return IsFloat32(layout.info); };
  if (!is_float(link.output) || !std::ranges::all_of(link.inputs, is_float) ||
      link.inputs[slot].info.shape != link.output.info.shape) {
    return std::nullopt;
  }
  const auto is = [&](ops::BinaryFunction function) {
    return Applies<ops::Binary>(layer, function);
  };
  if (layer.Op().Is<ops::Clamp>()) {
    return FloatStep{.kind = Clamp, .clamp = BoundsOf(&layer)};
  }
  if (Applies<ops::Unary>(layer, ops::UnaryFunction::LeakyRelu)) {
    return FloatStep{.kind = LeakyRelu, .slope = layer.Op().As<ops::Unary>().alpha};
  }
  if (is(ops::BinaryFunction::Add) || is(ops::BinaryFunction::Multiply)) {
    return FloatStep{is(ops::BinaryFunction::Add) ? Add : Multiply};
  }
  if (slot == 0 && (is(ops::BinaryFunction::Subtract) || is(ops::BinaryFunction::Divide))) {
    return FloatStep{is(ops::BinaryFunction::Subtract) ? Subtract : Divide};
  }
  if (slot == 0 && is(ops::BinaryFunction::Power) && IsConstantTwo(*layer.Input(1))) {
    return FloatStep{Square};
  }
  return std::nullopt;
}

/// The tensor as rows over the axes of `shape` before `split`, and columns over the others.
std::optional<RowOperand> AsRows(const Layout& layout, const Shape& shape, int split) {
  const Strides strides = layout.BroadcastTo(shape);
  const auto even_stride = [&](int begin, int end) -> std::optional<int64_t> {
    std::optional<int64_t> stride;
    int64_t count = 1;
    for (int axis = end - 1; axis >= begin; count *= shape[axis--]) {
      if (shape[axis] > 1) {
        stride = stride.value_or(strides[axis]);
        if (strides[axis] != *stride * count) {
          return std::nullopt;
        }
      }
    }
    return stride.value_or(0);
  };
  const std::optional<int64_t> row = even_stride(0, split);
  const std::optional<int64_t> column = even_stride(split, shape.Rank());
  return row && (column == 0 || column == 1) ? std::optional(RowOperand{nullptr, *row, column == 0})
                                             : std::nullopt;
}

/// The first axis of the longest rows into which all the links' tensors fall, if there is one.
std::optional<int> FindRowSplit(std::span<const PieceRequest> links) {
  const Shape& shape = links[0].output.info.shape;
  for (int split = 0; split < shape.Rank(); ++split) {
    const auto has_rows = [&](const Layout& layout) {
      return AsRows(layout, shape, split).has_value();
    };
    const auto suits = [&](const PieceRequest& link) {
      return has_rows(link.output) && std::ranges::all_of(link.inputs, has_rows);
    };
    if (std::ranges::all_of(links, suits)) {
      const Layout& source = links[0].inputs[ChangedSlot(links[0])];
      return AsRows(source, shape, split)->repeats ? std::nullopt : std::optional(split);
    }
  }
  return std::nullopt;
}

class ArithmeticRun final : public Routine {
 public:
  ArithmeticRun(const Request& request, std::span<const PieceRequest> links)
      : Routine("arithmetic_f32", request), source_slot_(ChangedSlot(links[0])) {
    const Shape& shape = links[0].output.info.shape;
    const int split = *FindRowSplit(links);
    rows_ = {DimensionProduct(shape, 0, split),
             DimensionProduct(shape, split, shape.Rank()),
             *AsRows(links[0].inputs[source_slot_], shape, split),
             {},
             nullptr,
             AsRows(links.back().output, shape, split)->row_stride};
    int first_slot = 0;
    for (const PieceRequest& link : links) {
      const int other = static_cast<int>(link.inputs.size()) - 1 - ChangedSlot(link);
      steps_.push_back(*StepOf(link));
      steps_.back().operand = *AsRows(link.inputs[other], shape, split);
      slots_.push_back(first_slot + other);
      if (link.group.fusion.last != nullptr) {
        steps_.push_back(
            {.kind = FloatStep::Kind::Clamp, .clamp = BoundsOf(link.group.fusion.last)});
        slots_.push_back(0);
      }
      first_slot += static_cast<int>(link.inputs.size());
    }
  }

  /// It stays on the calling thread, and counts no work: a piece is brief.
  void Run(const Addresses& addresses) const override {
    alignas(FloatStep) std::array<std::byte, 2 * kMostLinks * sizeof(FloatStep)> memory;
    auto* steps = reinterpret_cast<FloatStep*>(memory.data());
    for (size_t index = 0; index < steps_.size(); ++index) {
      std::construct_at(steps + index, steps_[index])->operand.data =
          addresses.inputs[slots_[index]];
    }
    Rows rows = rows_;
    rows.a.data = addresses.inputs[source_slot_];
    rows.output = addresses.outputs[0];
    Kernels().apply_steps(steps, std::ssize(steps_), rows);
  }

 private:
  int source_slot_;
  Rows rows_{};
  std::vector<FloatStep> steps_;
  /// Of each step's operand.
  std::vector<int> slots_;
};

}  // namespace

size_t CountArithmeticLinks(std::span<const PieceRequest> links, const KernelTable& kernels) {
  // In shorter rows, choosing each step would cost more than a pass of its own.
  const int64_t least_columns = 4 * kernels.lanes;
  const Shape& shape = links[0].output.info.shape;
  size_t count = 0;
  for (; count < links.size() && StepOf(links[count]); ++count) {
    const std::optional<int> split = FindRowSplit(links.first(count + 1));
    if (!split || DimensionProduct(shape, *split, shape.Rank()) < least_columns) {
      break;
    }
  }
  return count;
}

std::unique_ptr<Routine> PlanArithmeticRun(const Request& request,
                                           std::span<const PieceRequest> links) {
  return std::make_unique<ArithmeticRun>(request, links);
}

}  // namespace tenon::cpu
