#include "base/memory_budget.h"
#include "base/plane_copy.h"
#include "cpu/encodings.h"
#include "cpu/movement/strided_copy.h"
#include "cpu/routines.h"
#include "cpu/rows/element_taps.h"
#include "cpu/rows/image_resize.h"
#include "cpu/rows/row_loop.h"
#include "ops/axes.h"
#include "ops/resize_taps.h"
#include "ops/runs.h"
#include "tenon/backend/geometry.h"
#include "tenon/backend/quantized.h"

namespace tenon::cpu {
namespace {

ResizeGeometry GeometryOf(const Request& request) {
  return ResolveResize(request.layer.Op().As<ops::Resize>(), Request::ShapeOperands(request).Get());
}

/// Copies the nearest element of any type, whole pixels at a time where the channels are unchanged.
class NearestResize final : public Routine {
 public:
  explicit NearestResize(const Request& request)
      : Routine("resize_nearest", request), run_bytes_(request.inputs[0].ElementSize()) {
    const ResizeGeometry geometry = GeometryOf(request);
    const int64_t element_size = run_bytes_;
    int rank = geometry.shape.Rank();
    if (rank > 1 && geometry.axes[rank - 1].IsUnchanged()) {
      run_bytes_ *= geometry.shape[--rank];
    }
    for (int axis = 0; axis < rank; ++axis) {
      const BudgetedTaps taps(request.layer.Op().As<ops::Resize>(), geometry.axes[axis]);
      axes_.push_back({{taps.indices.begin(), taps.indices.end()},
                       request.outputs[0].strides[axis] * element_size});
      for (int64_t& source : axes_.back().sources) {
        source *= request.inputs[0].strides[axis] * element_size;
      }
      lines_ *= axis + 1 < rank ? geometry.shape[axis] : 1;
      const int64_t channels = run_bytes_ / element_size;
      const int64_t pixels = request.inputs[0].info.shape[axis];
      if (axis + 1 == rank && element_size == sizeof(float) && pixels * geometry.shape[axis] > 0 &&
          request.inputs[0].strides[axis] == channels &&
          request.outputs[0].strides[axis] == channels &&
          ElementTaps::Suits(Kernels(), pixels, geometry.shape[axis], channels)) {
        elements_.emplace(Kernels(), taps, pixels, channels, false);
      }
    }
    if (axes_.empty()) {
      axes_.push_back({{0}, 0});
    }
  }

  void Run(const Addresses& addresses) const override {
    const auto copy = run_bytes_ == 1 ? CopyLine<1> : run_bytes_ == 4 ? CopyLine<4> : CopyLine<0>;
    const double cycles =
        static_cast<double>(std::ssize(axes_.back().sources) * (16 + run_bytes_)) / 8;
    RunRanges(Pool(), lines_, cycles, [&](int64_t begin, int64_t end) {
      for (int64_t line = begin; line < end; ++line) {
        const std::byte* source = addresses.inputs[0];
        std::byte* target = addresses.outputs[0];
        int64_t rest = line;
        for (auto axis = axes_.rbegin() + 1; axis != axes_.rend(); ++axis) {
          const int64_t position = rest % std::ssize(axis->sources);
          rest /= std::ssize(axis->sources);
          source += axis->sources[position];
          target += position * axis->target_stride;
        }
        if (elements_) {
          Kernels().blend_elements(elements_->Get(), reinterpret_cast<const float*>(source),
                                   reinterpret_cast<float*>(target));
        } else {
          copy(axes_.back(), run_bytes_, source, target);
        }
      }
    });
  }

 private:
  /// In bytes.
  struct Axis {
    BudgetedVector<int64_t> sources;
    int64_t target_stride;
  };

  template <int64_t kBytes>
  static void CopyLine(const Axis& axis, int64_t bytes, const std::byte* source,
                       std::byte* target) {
    const int64_t stride = axis.target_stride;
    for (const int64_t offset : axis.sources) {
      CopyRun<kBytes>(target, source + offset, bytes);
      target += stride;
    }
  }

  int64_t run_bytes_;
  int64_t lines_ = 1;
  std::vector<Axis> axes_;
  /// For lines of narrow pixels.
  std::optional<ElementTaps> elements_;
};

/// Interpolates along one axis at a time, innermost first, through dense floats in scratch.
class SeparableResize final : public Routine {
 public:
  SeparableResize(const Request& request, const ResizeGeometry& geometry)
      : Routine(IsFloat32(request.inputs[0].info) ? "resize_f32" : "resize_q8", request),
        is_float_(IsFloat32(request.inputs[0].info)),
        format_(FormatOf(request.inputs[0].info)),
        narrowing_(NarrowingTo(request.outputs[0].info)),
        ratio_(quantized::Ratio(request.inputs[0].info.quantization.Scale(),
                                request.outputs[0].info.quantization.Scale())) {
    const Layout& input = request.inputs[0];
    TensorInfo floats{DataType::Float32, input.info.shape};
    if (!is_float_ || !IsDense(input.info.shape, input.strides)) {
      load_.emplace(input, Layout::Dense(floats));
      Scratch().Reserve(floats.ByteSize());
    }
    for (int axis = geometry.shape.Rank() - 1; axis >= 0; --axis) {
      if (geometry.axes[axis].IsUnchanged() && (axis > 0 || !passes_.empty())) {
        continue;
      }
      if (!passes_.empty()) {
        passes_.back().output = Scratch().Reserve(floats.ByteSize());
      }
      const BudgetedTaps taps(request.layer.Op().As<ops::Resize>(), geometry.axes[axis]);
      const AxisSplit split = SplitAtAxis(floats.shape, axis);
      const int64_t positions = floats.shape[axis] = geometry.shape[axis];
      passes_.push_back({split,
                         positions,
                         taps.count,
                         {taps.indices.begin(), taps.indices.end()},
                         {taps.weights.begin(), taps.weights.end()},
                         split.inner,
                         split.inner,
                         split.inner,
                         positions * split.inner,
                         axis + 1 == geometry.shape.Rank()});
    }
    AimLastPassAt(request.outputs[0]);
  }

  void Run(const Addresses& addresses) const override {
    const std::byte* input = addresses.inputs[0];
    if (load_) {
      load_->Run(Pool(), {input}, addresses.scratch, 1, [&](const Rows& rows) {
        is_float_ ? Kernels().activate({}, rows) : Kernels().dequantize(format_, 1, rows);
      });
      input = addresses.scratch;
    }
    for (const Pass& pass : passes_) {
      const bool is_last = &pass == &passes_.back();
      std::byte* output = is_last ? addresses.outputs[0] : addresses.scratch + pass.output;
      RunPass(pass, reinterpret_cast<const float*>(input), output, is_last && !is_float_);
      input = output;
    }
  }

 private:
  struct Pass {
    /// Of the pass's input.
    AxisSplit split;
    int64_t positions;
    int64_t taps;
    BudgetedVector<int64_t> indices;
    BudgetedVector<float> weights;
    /// How the output lies. The inner axes are rows of `columns`.
    int64_t columns;
    int64_t row_stride;
    int64_t position_stride;
    int64_t outer_stride;
    bool is_along_channels;
    size_t output = 0;
  };

  void AimLastPassAt(const Layout& output) {
    Pass& pass = passes_.back();
    const int64_t pixel_stride = output.PixelStride().value();
    if (pass.is_along_channels) {
      pass.outer_stride = pixel_stride;
    } else if (pixel_stride != output.Channels()) {
      pass.columns = output.Channels();
      pass.row_stride = pixel_stride;
      pass.position_stride = pass.split.inner / pass.columns * pixel_stride;
      pass.outer_stride = pass.positions * pass.position_stride;
    }
  }

  void RunPass(const Pass& pass, const float* input, std::byte* output, bool narrows) const {
    const int64_t element_size = narrows ? 1 : 4;
    const double cycles = static_cast<double>(pass.taps * (8 + pass.split.inner)) / 4;
    RunRanges(Pool(), pass.split.outer * pass.positions, cycles, [&](int64_t begin, int64_t end) {
      while (begin < end) {
        const int64_t outer = begin / pass.positions;
        const int64_t first = begin % pass.positions;
        const int64_t count = std::min(end - begin, pass.positions - first);
        const int64_t offset = outer * pass.outer_stride + first * pass.position_stride;
        Kernels().blend({.input = input + outer * pass.split.length * pass.split.inner,
                         .positions = count,
                         .taps = pass.taps,
                         .indices = &pass.indices[first * pass.taps],
                         .weights = &pass.weights[first * pass.taps],
                         .rows = pass.split.inner / pass.columns,
                         .columns = pass.columns,
                         .output = output + offset * element_size,
                         .position_stride = pass.position_stride,
                         .row_stride = pass.row_stride,
                         .narrowing = narrows ? &narrowing_ : nullptr,
                         .scale = ratio_});
        begin += count;
      }
    });
  }

  bool is_float_;
  ByteFormat format_;
  Narrowing narrowing_;
  float ratio_;
  /// Makes the input dense floats, at the start of the scratch.
  std::optional<RowLoop> load_;
  std::vector<Pass> passes_;
};

/// Runs another routine, and then overwrites the positions that lie outside the input.
class CroppingResize final : public Routine {
 public:
  CroppingResize(const Request& request, std::unique_ptr<Routine> inside)
      : Routine(inside->Name(), request), inside_(std::move(inside)) {
    Scratch().Reserve(inside_->ScratchBytes());
    const auto& resize = request.layer.Op().As<ops::Resize>();
    const Layout& output = request.outputs[0];
    const double extrapolation = resize.extrapolation;
    RunWriter(output.info).Write(&extrapolation, filler_.data(), {0, 1});
    const ResizeGeometry geometry = GeometryOf(request);
    for (int axis = 0; axis < geometry.shape.Rank(); ++axis) {
      const std::vector<bool> outside = BudgetedTaps(resize, geometry.axes[axis]).outside;
      for (auto end = outside.begin(); end != outside.end();) {
        const auto begin = std::find(end, outside.end(), true);
        end = std::find(begin, outside.end(), false);
        Layout slab{output.info};
        slab.info.shape[axis] = end - begin;
        if (begin != end) {
          fills_.push_back({(begin - outside.begin()) * output.strides[axis] * output.ElementSize(),
                            {slab, output.strides}});
        }
      }
    }
  }

  void Run(const Addresses& addresses) const override {
    inside_->Run(addresses);
    for (const Fill& fill : fills_) {
      fill.copy.Run(Kernels(), Pool(), filler_.data(), addresses.outputs[0] + fill.offset);
    }
  }

 private:
  struct Fill {
    int64_t offset;
    StridedCopy copy;
  };

  std::unique_ptr<Routine> inside_;
  alignas(double) std::array<std::byte, sizeof(double)> filler_{};
  std::vector<Fill> fills_;
};

bool Crops(const Layer& layer) {
  return layer.Op().As<ops::Resize>().mapping == ops::CoordinateMapping::CropAndResize;
}

bool OnlyCopies(const Layer& layer) {
  return layer.Op().As<ops::Resize>().interpolation == ops::Interpolation::Nearest &&
         layer.Input(0)->Info().GetEncoding() == layer.Output()->Info().GetEncoding();
}

Support SupportsResize(const Layer& layer) {
  return OnlyCopies(layer) && !Crops(layer) ? Support::Yes() : SupportGeneric(layer);
}

std::unique_ptr<Routine> PlanBlends(const Request& request) {
  const ResizeGeometry geometry = GeometryOf(request);
  std::unique_ptr<Routine> image = PlanImageResize(request, geometry);
  return image != nullptr ? std::move(image) : std::make_unique<SeparableResize>(request, geometry);
}

std::unique_ptr<Routine> PlanResize(const Request& request) {
  const TensorInfo& input = request.inputs[0].info;
  const TensorInfo& output = request.outputs[0].info;
  const bool blends = input.shape.Rank() > 0 && SupportEncodings(input, output).supported &&
                      !SwellsOnTheWay(input.shape, output.shape);
  std::unique_ptr<Routine> routine =
      OnlyCopies(request.layer) ? Plan<NearestResize>(request)
      : blends                  ? PlanBlends(request)
                                : PlanGeneric("resize_generic", request, PlanInterpolation);
  if (Crops(request.layer)) {
    return std::make_unique<CroppingResize>(request, std::move(routine));
  }
  return routine;
}

bool AcceptsPixels(int slot, const Layout& layout) {
  return slot == 0 ? layout.HasDenseChannels() : layout.PixelStride().has_value();
}

}  // namespace

const Implementation kResize{SupportsResize, PlanResize, AcceptsPixels};

}  // namespace tenon::cpu
