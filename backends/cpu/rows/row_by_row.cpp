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

class RowByRow final : public StripRoutine {
 public:
  /// Each row of the result takes `step` rows along `axis` of an input of four axes.
  RowByRow(const Request& request, int carried, int axis, int64_t step)
      : StripRoutine("", request),
        carried_(carried),
        window_{DataShape(request, carried)[axis], 0, step, step, 1, 0},
        output_step_(request.outputs[0].strides[1] * request.outputs[0].ElementSize()) {
    std::vector<Layout> inputs(request.inputs.begin(), request.inputs.end());
    for (Layout& input : inputs) {
      steps_.push_back({Narrow(input, 0, 1), Narrow(input, axis, step)});
    }
    Layout output = request.outputs[0];
    window_.output = output.info.shape[1];
    output.info.shape[0] = output.info.shape[1] = 1;
    routine_ = FindImplementation(request.layer.Op())
                   ->plan({request.resources, request.layer, request.fusion, request.specialization,
                           inputs, std::span(&output, 1)});
    Rename(std::string(routine_->Name()));
    Scratch().Reserve(routine_->ScratchBytes());
  }

  SlidingAxis RowWindow() const override { return window_; }

  void RunStrip(const Addresses& addresses, const Strip& strip) const override {
    std::array<const std::byte*, 2> inputs{};
    CountWork(kBriefCycles * (strip.end_row - strip.first_row));
    for (int64_t row = strip.first_row; row < strip.end_row; ++row) {
      for (int slot = 0; slot < std::ssize(steps_); ++slot) {
        const auto [image_step, row_step] = steps_[slot];
        const int64_t first = row * window_.stride;
        inputs[slot] = slot == carried_ && strip.ring != nullptr
                           ? strip.ring + first % strip.ring_rows * row_step
                           : addresses.inputs[slot] + strip.image * image_step + first * row_step;
      }
      std::byte* output = strip.output + (row - strip.first_row) * output_step_;
      routine_->Run({inputs, std::span(&output, 1), addresses.scratch});
    }
  }

 private:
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
  SlidingAxis window_;
  int64_t output_step_;
  /// For each slot, the bytes from image to image and from row to row.
  std::vector<std::array<int64_t, 2>> steps_;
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

std::unique_ptr<StripRoutine> PlanRowByRow(const Request& request, int carried) {
  const Operator& op = request.layer.Op();
  const Shape& data = DataShape(request, carried);
  if (const auto* transpose = op.If<ops::Transpose>()) {
    const AxisList order = ResolvePermutation(*transpose, 4);
    return order[0] == 0 ? std::make_unique<RowByRow>(request, carried, order[1], 1) : nullptr;
  }
  if (const auto* pooling = op.If<ops::Pooling>()) {
    const WindowAxis rows = ResolveWindow(*pooling, data).axes[0];
    const bool is_whole =
        rows.pad_before == 0 && rows.pad_after == 0 && rows.output * rows.stride <= rows.input;
    return is_whole ? std::make_unique<RowByRow>(request, carried, 1, rows.stride) : nullptr;
  }
  return data == request.outputs[0].info.shape ? std::make_unique<RowByRow>(request, carried, 1, 1)
                                               : nullptr;
}

}  // namespace tenon::cpu
