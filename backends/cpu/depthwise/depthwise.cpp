// Convolutions whose groups have one input channel each.
#include "base/strided_copy.h"
#include "cpu/parallel.h"
#include "cpu/partition.h"
#include "cpu/products/convolution_strips.h"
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

/// With a channel multiplier, each input channel is first repeated for the outputs that read it.
class DepthwiseConvolution final : public Routine {
 public:
  DepthwiseConvolution(const Request& request, const ConvolutionGeometry& geometry)
      : Routine(KernelsFor(request).depthwise_name, request),
        kernel_(Kernels().*KernelsFor(request).depthwise),
        geometry_(geometry),
        shape_{geometry_.y, geometry_.x, geometry_.Channels()},
        epilogue_(request, shape_.channels),
        weights_(request, WeightFormat(), Scratch()),
        output_size_(request.outputs[0].ElementSize()),
        row_cycles_(DepthwiseRowCycles(geometry_)),
        whole_row_cycles_(row_cycles_ * static_cast<double>(ChannelBlocks())),
        streams_input_(IsStreamed(ThisMachine(), request.inputs[0])),
        streams_output_(IsStreamed(ThisMachine(), request.outputs[0])) {
    const double taps = static_cast<double>(request.outputs[0].info.shape.ElementCount()) *
                        static_cast<double>(geometry_.Taps());
    threads_ = ThreadsFor(Pool(), taps / 8);
    ChooseBlocks();
    thread_parts_ = Scratch().ReserveForEach(threads_, kernel_.scratch_bytes(shape_));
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
    RunTasks(Pool(), threads_, blocks_.Tasks(), [&](int64_t index, int thread) {
      const auto [image, first_row, end_row, first_channel, end_channel] = blocks_.At(index);
      RunBlock({.shape = &shape_,
                .image = input + image * strides.image * geometry_.element_size,
                .ring_rows = INT64_MAX,
                .row_stride = strides.row,
                .pixel_stride = strides.pixel,
                .weights = weights.Matrix(0),
                .first_row = first_row,
                .end_row = end_row,
                .first_channel = first_channel,
                .end_channel = end_channel,
                .destination = epilogue_.At(addresses, weights.scales,
                                            geometry_.FirstPixel(image, first_row), 0),
                .scratch = thread_parts_.Of(addresses.scratch, thread),
                .streams_input = streams_input_,
                .streams_output = streams_output_});
    });
  }

  void RunStrip(const Addresses& addresses, const Strip& strip) const {
    const PackedWeights::View weights = weights_.Get(Pool(), addresses);
    const SourceRows source = geometry_.RowsOf(addresses.inputs[0], strip);
    RunBlock({.shape = &shape_,
              .image = source.data + strip.image * source.image_bytes,
              .ring_rows = source.ring_rows,
              .row_stride = geometry_.strides.row,
              .pixel_stride = geometry_.strides.pixel,
              .weights = weights.Matrix(0),
              .first_row = strip.first_row,
              .end_row = strip.end_row,
              .first_channel = 0,
              .end_channel = shape_.channels,
              .destination = epilogue_.At(addresses, weights.scales, 0, 0),
              .scratch = thread_parts_.Of(addresses.scratch, 0),
              .streams_input = streams_input_ && strip.ring == nullptr});
  }

 private:
  int64_t ChannelBlocks() const { return DivideRoundingUp(shape_.channels, kernel_.channel_block); }

  PackedWeights::Format WeightFormat() const {
    return {.name = Format("depthwise {}", shape_.x.kernel),
            .matrix = {nullptr, shape_.channels, geometry_.Taps(), geometry_.Taps(), 1},
            .matrix_bytes = kernel_.packed_bytes(shape_),
            .pack = [this](const WeightMatrix& matrix, std::byte* packed) {
              kernel_.pack(shape_, matrix, packed);
            }};
  }

  /// `kernel_.run(block)` with its work counted: in pieces, if it is long.
  void RunBlock(const DepthwiseBlock& block) const {
    const double cycles = whole_row_cycles_ * static_cast<double>(block.end_row - block.first_row);
    if (cycles > kProductPieceCycles) {
      return RunInPieces(block);
    }
    CountWork(static_cast<int64_t>(cycles));
    kernel_.run(block);
  }

  [[gnu::noinline]] void RunInPieces(const DepthwiseBlock& block) const {
    const int64_t unit = kernel_.channel_block;
    const int64_t units = DivideRoundingUp(block.end_channel - block.first_channel, unit);
    const int64_t row_bytes = shape_.x.output * block.destination.output_stride * output_size_;
    const auto run_rows = [&](int64_t first_row, int64_t end_row) {
      DepthwiseBlock piece = block;
      piece.first_row = first_row;
      piece.end_row = end_row;
      piece.destination.output = static_cast<std::byte*>(block.destination.output) +
                                 (first_row - block.first_row) * row_bytes;
      const auto run_channels = [&](int64_t begin, int64_t end) {
        piece.first_channel = block.first_channel + begin * unit;
        piece.end_channel = std::min(block.end_channel, block.first_channel + end * unit);
        kernel_.run(piece);
      };
      ForEachPiece(0, units, row_cycles_ * static_cast<double>(end_row - first_row), run_channels,
                   kProductPieceCycles);
    };
    ForEachPiece(block.first_row, block.end_row, row_cycles_, run_rows, kProductPieceCycles);
  }

  /// A kernel may pass over its band once for each block of channels, so a band should stay in the
  /// second-level cache. A band reads some rows of its neighbour's again, and a slice of channels
  /// reads pixels that the layer before left in other threads' caches.
  void ChooseBlocks() {
    constexpr int64_t kLeastRows = 6;
    const int64_t row_bytes = (shape_.x.input * shape_.y.stride + shape_.x.output) *
                              shape_.channels * geometry_.element_size;
    blocks_ = PartitionWork(geometry_.images,
                            {.size = shape_.y.output,
                             .longest = std::max(kLeastRows * shape_.y.dilation,
                                                 ThisMachine().BlockBytes() / row_bytes),
                             .overhead = 0.5 * static_cast<double>(shape_.y.kernel - 1)},
                            {.size = shape_.channels,
                             .unit = kernel_.channel_block,
                             .overhead = static_cast<double>(shape_.channels) / 6},
                            SharesFor(Pool(), threads_));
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
  int64_t output_size_;
  /// For one block of channels, and for all.
  double row_cycles_;
  double whole_row_cycles_;
  bool streams_input_;
  bool streams_output_;
  int threads_ = 1;
  Partition blocks_{};
  ThreadParts thread_parts_;
  size_t repeated_ = 0;
};

}  // namespace

bool SuitsDepthwiseKernel(const Request& request) {
  // A run could not be stopped within a longer row, and the GEMM takes a few pixels at a time.
  constexpr double kLongestRowCycles = 16 * kProductPieceCycles;
  return IsDepthwise(request.layer) &&
         DepthwiseRowCycles(ConvolutionGeometry(request)) <= kLongestRowCycles;
}

std::unique_ptr<Routine> PlanDepthwise(const Request& request) {
  return std::make_unique<DepthwiseConvolution>(request, ConvolutionGeometry(request));
}

std::unique_ptr<StripRoutine> PlanDepthwiseStrips(const Request& request, const StripPlace& place) {
  return std::make_unique<StripsOf<DepthwiseConvolution>>(request, place);
}

}  // namespace tenon::cpu
