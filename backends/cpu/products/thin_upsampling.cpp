// Transposed convolutions with few weights whose windows tile the result, as at the end of a
// segmenter. Each row of the kernel is a thin pointwise convolution, whose channels are the pixels
// that one input becomes.
#include <array>

#include "base/memory_budget.h"
#include "cpu/encodings.h"
#include "cpu/parallel.h"
#include "cpu/products/epilogue.h"
#include "cpu/products/packed_weights.h"
#include "cpu/products/planar_convolutions.h"
#include "tenon/backend/geometry.h"

namespace tenon::cpu {
namespace {

/// For one row of the data and one of the kernel.
ThinShape UpsamplingLine(const Request& request) {
  const Shape& weights = request.inputs[1].info.shape;
  const int64_t width = request.inputs[0].info.shape[2];
  return {{1, 1, 1, 1, 1, 0}, {width, width, 1, 1, 1, 0}, weights[3], weights[2] * weights[0]};
}

class ThinUpsampling final : public Routine {
 public:
  explicit ThinUpsampling(const Request& request)
      : Routine("thin_upsampling_f32", request),
        kernel_(Kernels().thin_convolution),
        line_(UpsamplingLine(request)),
        strides_(request.inputs[0].AsImage()),
        images_(request.inputs[0].info.shape[0]),
        height_(request.inputs[0].info.shape[1]),
        channels_(request.inputs[1].info.shape[0]),
        kernel_rows_(request.inputs[1].info.shape[1]),
        kernel_columns_(request.inputs[1].info.shape[2]),
        row_bytes_(kernel_.packed_bytes(line_)),
        epilogue_(request, channels_),
        weights_(request, WeightFormat(), Scratch()) {}

  void Run(const Addresses& addresses) const override {
    const std::byte* weights = weights_.Get(Pool(), addresses).Matrix(0);
    const Destination start = epilogue_.At(addresses, nullptr, 0, 0);
    std::array<float, kMostThinOutputs> bias;
    std::array<float, kMostThinOutputs> slopes;
    const float* repeated_bias = Repeat(static_cast<const float*>(start.bias), bias.data());
    const float* repeated_slopes = Repeat(start.factors, slopes.data());
    const int64_t width = line_.x.input;
    const auto run_row = [&](int64_t line, int64_t row, int64_t first, int64_t end) {
      const int64_t pixel = ((line * kernel_rows_ + row) * width + first) * kernel_columns_;
      Destination to = epilogue_.At(addresses, nullptr, pixel, 0);
      to.output_stride = to.residual_stride = line_.outputs;
      to.bias = repeated_bias;
      to.factors = repeated_slopes;
      kernel_.run({.shape = &line_,
                   .image = reinterpret_cast<const float*>(addresses.inputs[0]) +
                            line / height_ * strides_.image + line % height_ * strides_.row,
                   .ring_rows = INT64_MAX,
                   .row_stride = strides_.row,
                   .pixel_stride = strides_.pixel,
                   .weights = weights + row * row_bytes_,
                   .first_pixel = first,
                   .end_pixel = end,
                   .destination = to,
                   .streams_input = false});
    };
    const auto run_pixels = [&](int64_t begin, int64_t end) {
      for (int64_t line = begin / width; begin < end; begin = ++line * width) {
        for (int64_t row = 0; row < kernel_rows_; ++row) {
          run_row(line, row, begin - line * width, std::min(width, end - line * width));
        }
      }
    };
    RunRanges(Pool(), images_ * height_ * width,
              static_cast<double>(kernel_rows_) * ThinPixelCycles(ThisMachine(), line_),
              run_pixels);
  }

 private:
  /// A number for each channel, for each pixel of a row of the window. Null stays null.
  const float* Repeat(const float* numbers, float* repeated) const {
    for (int64_t pixel = 0; pixel < kernel_columns_ && numbers != nullptr; ++pixel) {
      std::copy_n(numbers, channels_, repeated + pixel * channels_);
    }
    return numbers != nullptr ? repeated : nullptr;
  }

  PackedWeights::Format WeightFormat() const {
    const int64_t depth = kernel_rows_ * kernel_columns_ * line_.inputs;
    return {
        .name = Format("thin upsampling {} {}", kernel_rows_, kernel_columns_),
        .matrix = {nullptr, channels_, depth, depth, 1},
        .matrix_bytes = kernel_rows_ * row_bytes_,
        .pack = [this](const WeightMatrix& weights, std::byte* packed) { Pack(weights, packed); }};
  }

  void Pack(const WeightMatrix& weights, std::byte* packed) const {
    const int64_t inputs = line_.inputs;
    BudgetedVector<float> gathered(line_.outputs * inputs);
    for (int64_t row = 0; row < kernel_rows_; ++row) {
      for (int64_t column = 0; column < line_.outputs; ++column) {
        const int64_t tap = row * kernel_columns_ + column / channels_;
        std::copy_n(static_cast<const float*>(weights.data) + column % channels_ * weights.depth +
                        tap * inputs,
                    inputs, &gathered[column * inputs]);
      }
      kernel_.pack(line_, {gathered.data(), line_.outputs, inputs, inputs, 1},
                   packed + row * row_bytes_);
    }
  }

  const ThinKernel& kernel_;
  ThinShape line_;
  ImageStrides strides_;
  int64_t images_;
  int64_t height_;
  int64_t channels_;
  int64_t kernel_rows_;
  int64_t kernel_columns_;
  /// The packed weights of one row of the kernel.
  size_t row_bytes_;
  Epilogue epilogue_;
  PackedWeights weights_;
};

bool WindowsTileResult(const Request& request, const ops::TransposedConvolution& op) {
  const WindowGeometry window =
      ResolveWindow(op, request.inputs[0].info.shape, request.inputs[1].info.shape);
  return window.rank == 2 && std::ranges::all_of(window.axes, [](const WindowAxis& axis) {
           return axis.kernel == axis.stride && axis.dilation == 1 && axis.pad_before == 0 &&
                  axis.output == axis.input * axis.stride;
         });
}

}  // namespace

std::unique_ptr<Routine> PlanThinUpsampling(const Request& request) {
  const auto suits = request.resources.kernels.thin_convolution.suits;
  const auto* op = request.layer.Op().If<ops::TransposedConvolution>();
  const auto is_dense = [](const Layout& layout) {
    return IsDense(layout.info.shape, layout.strides);
  };
  // Packing allocates, so it must not be left to a run.
  const bool packs_once =
      request.layer.Input(1)->GetConstant() != nullptr && !request.resources.prefer_memory;
  const bool may =
      op != nullptr && op->groups == 1 && packs_once && IsFloat32(request.inputs[0].info) &&
      request.inputs[1].info.shape.ElementCount() > 0 && is_dense(request.outputs[0]) &&
      (request.fusion.residual == nullptr || is_dense(request.inputs[kResidualSlot]));
  return may && WindowsTileResult(request, *op) && suits(UpsamplingLine(request))
             ? std::make_unique<ThinUpsampling>(request)
             : nullptr;
}

}  // namespace tenon::cpu
