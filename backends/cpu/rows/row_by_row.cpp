#include <array>

#include "cpu/fusion/strips.h"
#include "cpu/parallel.h"
#include "cpu/routines.h"
#include "ops/axes.h"
#include "tenon/backend/geometry.h"

namespace tenon::cpu {
namespace {

/// The input that has the rows. The scale of squeeze-and-excite may come before its image.
const Shape& DataShape(const Request& request, int carried) {
  const bool is_second = request.layer.Op().Is<ops::Binary>() &&
                         request.inputs[1].info.shape == request.outputs[0].info.shape;
  return request.inputs[carried >= 0 ? carried : is_second ? 1 : 0].info.shape;
}

/// Where a window's rows and columns lie among the four axes of an input.
struct InputAxes {
  int rows = 1;
  int columns = 2;
};

/// Each result takes `step` elements of its own.
SlidingAxis Disjoint(int64_t input, int64_t output, int64_t step = 1) {
  return {input, output, step, step, 1, 0};
}

class RowByRow final : public StripRoutine {
 public:
  RowByRow(const Request& request, const StripPlace& place, const StripWindow& window,
           InputAxes axes = {})
      : StripRoutine("", request), carried_(place.carried), window_(window) {
    const Span read = window.columns ? SpanUnder(*window.columns, place.columns)
                                     : Span{0, DataShape(request, carried_)[axes.columns]};
    std::vector<Layout> inputs(request.inputs.begin(), request.inputs.end());
    for (Layout& input : inputs) {
      const int64_t first = read.first * Narrow(input, axes.columns, read.Size());
      if (std::ssize(steps_) == carried_) {
        input = Layout::Dense(input.info);
      }
      steps_.push_back({first, Narrow(input, 0, 1), Narrow(input, axes.rows, window.rows.stride)});
    }
    Layout output = request.outputs[0];
    output.info.shape[0] = output.info.shape[1] = 1;
    output.info.shape[2] = place.columns.Size();
    routine_ = FindImplementation(request.layer.Op())
                   ->plan({request.resources, request.layer, request.fusion, request.specialization,
                           inputs, std::span(&output, 1)});
    Rename(std::string(routine_->Name()));
    Scratch().Reserve(routine_->ScratchBytes());
  }

  StripWindow Window() const override { return window_; }

  void RunStrip(const Addresses& addresses, const Strip& strip) const override {
    std::array<const std::byte*, 2> inputs{};
    CountWork(kBriefCycles * (strip.end_row - strip.first_row));
    for (int64_t row = strip.first_row; row < strip.end_row; ++row) {
      for (int slot = 0; slot < std::ssize(steps_); ++slot) {
        const Steps& steps = steps_[slot];
        const int64_t first = row * window_.rows.stride;
        inputs[slot] = slot == carried_ && strip.ring != nullptr
                           ? strip.ring + first % strip.ring_rows * steps.row
                           : addresses.inputs[slot] + steps.first_column +
                                 strip.image * steps.image + first * steps.row;
      }
      std::byte* output = strip.output + (row - strip.first_row) * strip.output_row_bytes;
      routine_->Run({inputs, std::span(&output, 1), addresses.scratch});
    }
  }

 private:
  /// In bytes.
  struct Steps {
    int64_t first_column;
    int64_t image;
    int64_t row;
  };

  /// Cuts an axis, counted among four, to `length`. Returns its stride in bytes, which is zero
  /// where the tensor broadcasts.
  static int64_t Narrow(Layout& layout, int axis, int64_t length) {
    const int own = axis - (4 - layout.info.shape.Rank());
    if (own < 0 || layout.info.shape[own] == 1) {
      return 0;
    }
    layout.info.shape[own] = length;
    return layout.strides[own] * layout.ElementSize();
  }

  int carried_;
  StripWindow window_;
  /// For each slot.
  std::vector<Steps> steps_;
  std::unique_ptr<Routine> routine_;
};

}  // namespace

bool PoolsInStrips(const Layer& layer) {
  const auto& pooling = layer.Op().As<ops::Pooling>();
  const ops::Window& window = pooling.window;
  return pooling.kernel.size() == 2 && window.strides.size() == 2 &&
         window.strides[0] == pooling.kernel[0] &&
         (window.dilations.empty() || window.dilations[0] == 1);
}

std::unique_ptr<StripRoutine> PlanRowByRow(const Request& request, const StripPlace& place) {
  const Operator& op = request.layer.Op();
  const Shape& data = DataShape(request, place.carried);
  const Shape& result = request.outputs[0].info.shape;
  StripWindow window{Disjoint(result[1], result[1]), Disjoint(result[2], result[2])};
  if (const auto* transpose = op.If<ops::Transpose>()) {
    const AxisList order = ResolvePermutation(*transpose, 4);
    return order[0] == 0
               ? std::make_unique<RowByRow>(request, place, window, InputAxes{order[1], order[2]})
               : nullptr;
  }
  if (const auto* pooling = op.If<ops::Pooling>()) {
    const WindowGeometry geometry = ResolveWindow(*pooling, data);
    const auto disjoint = [](const WindowAxis& axis) {
      const bool is_so = axis.kernel == axis.stride && (axis.dilation == 1 || axis.kernel == 1) &&
                         axis.pad_before == 0 && axis.pad_after == 0 &&
                         axis.output * axis.stride <= axis.input;
      return is_so ? std::optional(Disjoint(axis.input, axis.output, axis.stride)) : std::nullopt;
    };
    const std::optional<SlidingAxis> rows = disjoint(geometry.axes[0]);
    return rows ? std::make_unique<RowByRow>(request, place,
                                             StripWindow{*rows, disjoint(geometry.axes[1])})
                : nullptr;
  }
  return data == result ? std::make_unique<RowByRow>(request, place, window) : nullptr;
}

}  // namespace tenon::cpu
