// Convolutions whose groups have one input channel each.
#include "base/strided_copy.h"
#include "cpu/parallel.h"
#include "cpu/products/convolution_geometry.h"
#include "cpu/products/epilogue.h"
#include "cpu/products/gemm_pieces.h"
#include "cpu/products/packed_weights.h"
#include "cpu/products/planar_convolutions.h"
#include "cpu/products/product_kernels.h"
#include "cpu/routines.h"

namespace tenon::cpu {
namespace {

/// For the least that a kernel can be asked for: one row of one block of channels.
double DepthwiseRowCycles(const ConvolutionGeometry& geometry) {
  return 2 * static_cast<double>(geometry.x.output) * static_cast<double>(geometry.Taps());
}

/// What the whole convolution and its strips have in common.
struct DepthwiseLayer {
  DepthwiseLayer(const Request& request, ScratchLayout& scratch)
      : kernel(request.resources.kernels.*KernelsFor(request).depthwise),
        geometry(request),
        shape{geometry.y, geometry.x, geometry.Channels()},
        epilogue(request, shape.channels),
        weights(request, WeightFormat(), scratch),
        output_size(request.outputs[0].ElementSize()),
        row_cycles(DepthwiseRowCycles(geometry)),
        whole_row_cycles(row_cycles * static_cast<double>(DivideRoundingUp<int64_t>(
                                          shape.channels, kernel.channel_block))) {}

  PackedWeights::Format WeightFormat() const {
    return {.name = Format("depthwise {}", shape.x.kernel),
            .matrix = {nullptr, shape.channels, geometry.Taps(), geometry.Taps(), 1, nullptr},
            .matrix_bytes = kernel.packed_bytes(shape),
            .pack = [this](const WeightMatrix& matrix, std::byte* packed) {
              kernel.pack(shape, matrix, packed);
            }};
  }

  /// `kernel.run(block)` with its work counted: in pieces, if it is long.
  void Run(const DepthwiseBlock& block) const {
    const double cycles = whole_row_cycles * static_cast<double>(block.end_row - block.first_row);
    if (cycles > kProductPieceCycles) {
      return RunInPieces(block);
    }
    CountWork(static_cast<int64_t>(cycles));
    kernel.run(block);
  }

  [[gnu::noinline]] void RunInPieces(const DepthwiseBlock& block) const {
    const int64_t unit = kernel.channel_block;
    const int64_t units = DivideRoundingUp(block.end_channel - block.first_channel, unit);
    const int64_t row_bytes = shape.x.output * block.destination.output_stride * output_size;
    const auto run_rows = [&](int64_t first_row, int64_t end_row) {
      DepthwiseBlock piece = block;
      piece.first_row = first_row;
      piece.end_row = end_row;
      piece.destination.output = static_cast<std::byte*>(block.destination.output) +
                                 (first_row - block.first_row) * row_bytes;
      const auto run_channels = [&](int64_t begin, int64_t end) {
        piece.first_channel = block.first_channel + begin * unit;
        piece.end_channel = std::min(block.end_channel, block.first_channel + end * unit);
        kernel.run(piece);
      };
      ForEachPiece(0, units, row_cycles * static_cast<double>(end_row - first_row), run_channels,
                   kProductPieceCycles);
    };
    ForEachPiece(block.first_row, block.end_row, row_cycles, run_rows, kProductPieceCycles);
  }

  const DepthwiseKernel& kernel;
  ConvolutionGeometry geometry;
  DepthwiseShape shape;
  Epilogue epilogue;
  PackedWeights weights;
  int64_t output_size;
  /// For one block of channels, and for all.
  double row_cycles;
  double whole_row_cycles;
};

/// With a channel multiplier, each input channel is first repeated for the outputs that read it.
class DepthwiseConvolution final : public Routine {
 public:
  explicit DepthwiseConvolution(const Request& request)
      : Routine(KernelsFor(request).depthwise_name, request), layer_(request, Scratch()) {
    const double taps = static_cast<double>(request.outputs[0].info.shape.ElementCount()) *
                        static_cast<double>(geometry_.Taps());
    threads_ = ThreadsFor(Pool(), taps / 8);
    ChooseBlocks();
    thread_bytes_ = RoundUp<size_t>(layer_.kernel.scratch_bytes(shape_), 64);
    thread_scratch_ = Scratch().Reserve(CheckedMultiply(thread_bytes_, threads_));
    if (geometry_.group_outputs > 1) {
      repeated_ = Scratch().Reserve(
          CheckedMultiply(request.inputs[0].info.ByteSize(), geometry_.group_outputs));
    }
  }

  void Run(const Addresses& addresses) const override {
    const PackedWeights::View weights = layer_.weights.Get(Pool(), addresses);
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
      const int64_t first_row = shape_.y.output * band / bands_;
      layer_.Run({.shape = &shape_,
                  .image = input + image * strides.image * geometry_.element_size,
                  .ring_rows = INT64_MAX,
                  .row_stride = strides.row,
                  .pixel_stride = strides.pixel,
                  .weights = weights.Matrix(0),
                  .first_row = first_row,
                  .end_row = shape_.y.output * (band + 1) / bands_,
                  .first_channel = slice * slice_channels_,
                  .end_channel = std::min(shape_.channels, (slice + 1) * slice_channels_),
                  .destination = layer_.epilogue.At(addresses, weights.scales,
                                                    geometry_.FirstPixel(image, first_row), 0),
                  .scratch = addresses.scratch + thread_scratch_ + thread * thread_bytes_});
    });
  }

 private:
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
    const int64_t blocks = DivideRoundingUp<int64_t>(shape_.channels, layer_.kernel.channel_block);
    const int64_t shares = SharesFor(Pool(), threads_);
    if (shape_.y.output >= kLeastRows * shares) {
      bands_ = std::min(shape_.y.output, RoundUp(bands_, shares));
    } else {
      slices_ = std::min(blocks, shares);
    }
    slice_channels_ = DivideRoundingUp(blocks, slices_) * layer_.kernel.channel_block;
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

  DepthwiseLayer layer_;
  const ConvolutionGeometry& geometry_ = layer_.geometry;
  const DepthwiseShape& shape_ = layer_.shape;
  int threads_ = 1;
  int64_t bands_ = 1;
  int64_t slices_ = 1;
  int64_t slice_channels_ = 1;
  size_t thread_bytes_ = 0;
  size_t thread_scratch_ = 0;
  size_t repeated_ = 0;
};

class DepthwiseStrips final : public StripRoutine {
 public:
  explicit DepthwiseStrips(const Request& request)
      : StripRoutine(KernelsFor(request).depthwise_name, request), layer_(request, Scratch()) {
    Scratch().Reserve(layer_.kernel.scratch_bytes(layer_.shape));
  }

  SlidingAxis RowWindow() const override { return layer_.shape.y; }

  void RunStrip(const Addresses& addresses, const Strip& strip) const override {
    const ConvolutionGeometry& geometry = layer_.geometry;
    const PackedWeights::View weights = layer_.weights.Get(Pool(), addresses);
    const SourceRows source = geometry.RowsOf(addresses.inputs[0], strip);
    layer_.Run({.shape = &layer_.shape,
                .image = source.data + strip.image * source.image_bytes,
                .ring_rows = source.ring_rows,
                .row_stride = geometry.strides.row,
                .pixel_stride = geometry.strides.pixel,
                .weights = weights.Matrix(0),
                .first_row = strip.first_row,
                .end_row = strip.end_row,
                .first_channel = 0,
                .end_channel = layer_.shape.channels,
                .destination = layer_.epilogue.At(addresses, weights.scales, 0, 0),
                .scratch = addresses.scratch});
  }

 private:
  DepthwiseLayer layer_;
};

}  // namespace

bool SuitsDepthwiseKernel(const Request& request) {
  // A run could not be stopped within a longer row, and the GEMM takes a few pixels at a time.
  constexpr double kLongestRowCycles = 16 * kProductPieceCycles;
  return IsDepthwise(request.layer) &&
         DepthwiseRowCycles(ConvolutionGeometry(request)) <= kLongestRowCycles;
}

std::unique_ptr<Routine> PlanDepthwise(const Request& request) {
  return std::make_unique<DepthwiseConvolution>(request);
}

std::unique_ptr<StripRoutine> PlanDepthwiseStrips(const Request& request) {
  return std::make_unique<DepthwiseStrips>(request);
}

}  // namespace tenon::cpu
