#include <cstring>

#include "base/strided_copy.h"
#include "cpu/encodings.h"
#include "cpu/routines/convolution_geometry.h"
#include "cpu/routines/epilogue.h"
#include "cpu/routines/gemm_schedule.h"
#include "cpu/routines/packed_weights.h"
#include "cpu/routines/product_kernels.h"
#include "cpu/routines/routines.h"
#include "cpu/routines/windows.h"
#include "ops/axes.h"

namespace tenon::cpu {
namespace {

bool ReadsPadding(const SlidingAxis& axis) {
  return axis.padding > 0 ||
         (axis.output - 1) * axis.stride + (axis.kernel - 1) * axis.dilation >= axis.input;
}

/// A GEMM whose rows are output pixels. It reads each tap where it lies in the image, through
/// pointers that are worked out for one block at a time.
class GemmConvolution final : public Routine {
 public:
  explicit GemmConvolution(const Request& request)
      : Routine(KernelsFor(request).convolution_name, request),
        shape_(Flattened(request)),
        segment_taps_(JoinsTaps(shape_) ? shape_.x.kernel : 1),
        segment_bytes_(segment_taps_ * shape_.group_inputs * shape_.element_size),
        is_padded_(ReadsPadding(shape_.y) || ReadsPadding(shape_.x)),
        zero_point_(request.inputs[0].info.quantization.ZeroPoint()),
        epilogue_(request, shape_.Channels()),
        weights_(request, WeightFormat(GemmFor(request)), Scratch()),
        schedule_(request, Size(), Scratch()) {}

  void Run(const Addresses& addresses) const override {
    const PackedWeights::View weights = weights_.Get(Pool(), addresses);
    schedule_.Run(Pool(), addresses.scratch, [&](const GemmTask& task, GemmBlock& block) {
      PointAtTaps(addresses.inputs[0] + task.product * shape_.group_inputs * shape_.element_size,
                  task, block.rows);
      block.weights = weights.Matrix(task.product);
      block.destination = epilogue_.At(addresses, weights.scales, task.first_row,
                                       task.product * shape_.group_outputs);
    });
  }

 private:
  /// Evenly spaced pixels under a window of one are a single long row.
  static ConvolutionGeometry Flattened(const Request& request) {
    ConvolutionGeometry shape(request);
    const std::optional<int64_t> stride = request.inputs[0].PixelStride();
    const auto is_plain = [](const SlidingAxis& axis) {
      return axis.kernel == 1 && axis.stride == 1 && axis.padding == 0 && axis.input == axis.output;
    };
    if (stride && is_plain(shape.y) && is_plain(shape.x)) {
      shape.x.input = shape.x.output = shape.images * shape.y.input * shape.x.input;
      shape.images = shape.y.input = shape.y.output = 1;
      shape.strides.pixel = *stride;
    }
    return shape;
  }

  /// With few channels, as in a first layer, a tap is too short a loop. The taps of a kernel row
  /// are then one segment, which is copied only where it meets the padding.
  static bool JoinsTaps(const ConvolutionGeometry& shape) {
    constexpr int64_t kFewChannels = 16;
    return shape.group_inputs <= kFewChannels && shape.x.dilation == 1 &&
           shape.strides.pixel == shape.group_inputs;
  }

  PackedWeights::Format WeightFormat(const GemmKernel& kernel) const {
    const int64_t depth = shape_.Taps() * shape_.group_inputs;
    return {.name = "groups",
            .count = shape_.groups,
            .matrix = {nullptr, shape_.group_outputs, depth, depth, 1, nullptr},
            .has_own_channels = true,
            .matrix_bytes = kernel.packed_bytes(shape_.group_outputs, depth),
            .pack = kernel.pack};
  }

  GemmSize Size() const {
    const int64_t new_pixels =
        std::min(shape_.y.kernel, shape_.y.stride) * std::min(shape_.x.kernel, shape_.x.stride);
    return {
        .count = shape_.groups,
        .rows = shape_.images * shape_.y.output * shape_.x.output,
        .columns = shape_.group_outputs,
        .segments = shape_.Taps() / segment_taps_,
        .segment_depth = segment_taps_ * shape_.group_inputs,
        .row_elements = new_pixels * shape_.group_inputs,
        .spare_row_bytes = is_padded_ && segment_taps_ > 1 ? shape_.y.kernel * segment_bytes_ : 0,
        .spare_bytes = is_padded_ ? segment_bytes_ : 0};
  }

  /// Fills a segment with the real number zero.
  void FillWithPadding(std::byte* segment) const {
    if (shape_.element_size == sizeof(uint16_t)) {
      std::fill_n(reinterpret_cast<uint16_t*>(segment), segment_bytes_ / sizeof(uint16_t),
                  zero_point_);
    } else {
      std::memset(segment, zero_point_, segment_bytes_);
    }
  }

  /// The spare memory starts with a segment of padding, and goes on with the patched segments.
  void PointAtTaps(const std::byte* input, const GemmTask& task, int64_t rows) const {
    const SlidingAxis y = shape_.y;
    const SlidingAxis x = shape_.x;
    std::byte* patches = task.spare;
    if (is_padded_) {
      FillWithPadding(task.spare);
      patches += segment_bytes_;
    }
    for (int64_t done = 0, count = 0; done < rows; done += count) {
      const int64_t line = (task.first_row + done) / x.output;
      const int64_t first_pixel = (task.first_row + done) % x.output;
      const std::byte* image = input + line / y.output * shape_.strides.image * shape_.element_size;
      const void** pointers = task.pointers + done;
      count = std::min(rows - done, x.output - first_pixel);
      for (int64_t tap_row = 0; tap_row < y.kernel; ++tap_row) {
        const int64_t row = line % y.output * y.stride - y.padding + tap_row * y.dilation;
        for (int64_t tap = 0; tap < x.kernel; tap += segment_taps_, pointers += rows) {
          if (row < 0 || row >= y.input) {
            std::fill_n(pointers, count, task.spare);
          } else {
            PointAlongRow(image + row * shape_.strides.row * shape_.element_size,
                          first_pixel * x.stride - x.padding + tap * x.dilation,
                          {pointers, static_cast<size_t>(count)}, task.spare, patches);
          }
        }
      }
    }
  }

  void PointAlongRow(const std::byte* row, int64_t column, std::span<const void*> pointers,
                     const std::byte* padding, std::byte*& patches) const {
    const int64_t pixel_bytes = shape_.strides.pixel * shape_.element_size;
    const int64_t width = shape_.x.input;
    const int64_t stride = shape_.x.stride;
    const int64_t taps = segment_taps_;
    for (const void*& pointer : pointers) {
      if (column >= 0 && column <= width - taps) [[likely]] {
        pointer = row + column * pixel_bytes;
      } else if (column <= -taps || column >= width) {
        pointer = padding;
      } else {
        const int64_t first = std::max<int64_t>(column, 0);
        FillWithPadding(patches);
        std::memcpy(patches + (first - column) * pixel_bytes, row + first * pixel_bytes,
                    (std::min(column + taps, width) - first) * pixel_bytes);
        pointer = std::exchange(patches, patches + segment_bytes_);
      }
      column += stride;
    }
  }

  ConvolutionGeometry shape_;
  int64_t segment_taps_;
  size_t segment_bytes_;
  bool is_padded_;
  int zero_point_;
  Epilogue epilogue_;
  PackedWeights weights_;
  GemmSchedule schedule_;
};

/// With a channel multiplier, each input channel is first repeated for the outputs that read it.
class DepthwiseConvolution final : public Routine {
 public:
  explicit DepthwiseConvolution(const Request& request)
      : Routine(KernelsFor(request).depthwise_name, request),
        kernel_(Kernels().*KernelsFor(request).depthwise),
        geometry_(request),
        shape_{geometry_.y, geometry_.x, geometry_.Channels()},
        epilogue_(request, shape_.channels),
        weights_(request, WeightFormat(), Scratch()) {
    const double taps = static_cast<double>(request.outputs[0].info.shape.ElementCount()) *
                        static_cast<double>(geometry_.Taps());
    threads_ = ThreadsFor(Pool(), taps / 8);
    ChooseBlocks();
    thread_bytes_ = RoundUp<size_t>(kernel_.scratch_bytes(shape_), 64);
    thread_scratch_ = Scratch().Reserve(CheckedMultiply(thread_bytes_, threads_));
    if (geometry_.group_outputs > 1) {
      repeated_ = Scratch().Reserve(
          CheckedMultiply(request.inputs[0].info.ByteSize(), geometry_.group_outputs));
    }
  }

  void Run(const Addresses& addresses) const override {
    const PackedWeights::View weights = weights_.Get(Pool(), addresses);
    ImageStrides strides = geometry_.strides;
    const std::byte* input = addresses.inputs[0];
    if (geometry_.group_outputs > 1) {
      strides = RepeatChannels(input, addresses.scratch + repeated_);
      input = addresses.scratch + repeated_;
    }
    RunTasks(Pool(), threads_, geometry_.images * bands_ * slices_, [&](int64_t index, int thread) {
      const int64_t slice = index % slices_;
      const int64_t band = index / slices_ % bands_;
      const int64_t image = index / slices_ / bands_;
      kernel_.run({.shape = &shape_,
                   .image = input + image * strides.image * geometry_.element_size,
                   .row_stride = strides.row,
                   .pixel_stride = strides.pixel,
                   .weights = weights.Matrix(0),
                   .first_row = shape_.y.output * band / bands_,
                   .end_row = shape_.y.output * (band + 1) / bands_,
                   .first_channel = slice * slice_channels_,
                   .end_channel = std::min(shape_.channels, (slice + 1) * slice_channels_),
                   .destination = epilogue_.At(addresses, weights.scales,
                                               image * shape_.y.output * shape_.x.output, 0),
                   .scratch = addresses.scratch + thread_scratch_ + thread * thread_bytes_});
    });
  }

 private:
  PackedWeights::Format WeightFormat() const {
    return {.name = Format("depthwise {}", shape_.x.kernel),
            .matrix = {nullptr, shape_.channels, geometry_.Taps(), geometry_.Taps(), 1, nullptr},
            .matrix_bytes = kernel_.packed_bytes(shape_),
            .pack = [this](const WeightMatrix& weights, std::byte* packed) {
              kernel_.pack(shape_, weights, packed);
            }};
  }

  /// A kernel may pass over its band once for each block of channels, so a band should stay in the
  /// second-level cache. Threads take bands, as they do rows in the layers on either side, unless
  /// the image is so low that bands would be mostly overlap.
  void ChooseBlocks() {
    constexpr int64_t kBandBytes = 192 * 1024;
    constexpr int64_t kLeastRows = 6;
    const int64_t row_bytes = (shape_.x.input * shape_.y.stride + shape_.x.output) *
                              shape_.channels * geometry_.element_size;
    const int64_t rows = std::max(kLeastRows * shape_.y.dilation, kBandBytes / row_bytes);
    bands_ = DivideRoundingUp(shape_.y.output, rows);
    const int64_t blocks = DivideRoundingUp<int64_t>(shape_.channels, kernel_.channel_block);
    if (shape_.y.output >= kLeastRows * threads_) {
      bands_ = std::min(shape_.y.output, RoundUp<int64_t>(bands_, threads_));
    } else {
      slices_ = std::min<int64_t>(blocks, threads_);
    }
    slice_channels_ = DivideRoundingUp(blocks, slices_) * kernel_.channel_block;
    slices_ = DivideRoundingUp(shape_.channels, slice_channels_);
  }

  ImageStrides RepeatChannels(const std::byte* input, std::byte* repeated) const {
    ImageStrides strides = geometry_.strides;
    const Shape shape{geometry_.images, shape_.y.input, shape_.x.input, geometry_.groups,
                      geometry_.group_outputs};
    const Strides dense = DenseStrides(shape);
    CopyStrided(shape, geometry_.element_size, input,
                {strides.image, strides.row, strides.pixel, 1, 0}, repeated, dense);
    strides.image = dense[0];
    strides.row = dense[1];
    strides.pixel = dense[2];
    return strides;
  }

  const DepthwiseKernel& kernel_;
  ConvolutionGeometry geometry_;
  DepthwiseShape shape_;
  Epilogue epilogue_;
  PackedWeights weights_;
  int threads_ = 1;
  int64_t bands_ = 1;
  int64_t slices_ = 1;
  int64_t slice_channels_ = 1;
  size_t thread_bytes_ = 0;
  size_t thread_scratch_ = 0;
  size_t repeated_ = 0;
};

/// Whether the routines here can run the layer, whatever its encodings.
bool IsPlanar(const Layer& layer) {
  const Shape& weights = layer.Input(1)->Info().shape;
  return weights.IsKnown() && weights.ElementCount() > 0 && weights.Rank() <= 4;
}

Support SupportsConvolution(const Layer& layer) {
  if (!IsPlanar(layer)) {
    return kPhasedConvolution.supports(layer);
  }
  const Support window = SupportWindow(layer.Op().As<ops::Convolution>().window);
  return window.supported ? SupportProducts(layer) : window;
}

std::unique_ptr<Routine> PlanConvolution(const Request& request) {
  if (!IsPlanar(request.layer)) {
    return kPhasedConvolution.plan(request);
  }
  if (std::unique_ptr<Routine> winograd = PlanWinograd(request)) {
    return winograd;
  }
  return IsDepthwise(request.layer) ? Plan<DepthwiseConvolution>(request)
                                    : Plan<GemmConvolution>(request);
}

}  // namespace

bool IsDepthwise(const Layer& layer) {
  const auto* convolution = layer.Op().If<ops::Convolution>();
  if (convolution == nullptr || convolution->groups == 1 || !IsPlanar(layer)) {
    return false;
  }
  const Shape& weights = layer.Input(1)->Info().shape;
  return weights[weights.Rank() - 1] == 1;
}

const Implementation kConvolution{.supports = SupportsConvolution,
                                  .plan = PlanConvolution,
                                  .accepts = AcceptsImages,
                                  .packs_weights = true};

}  // namespace tenon::cpu
