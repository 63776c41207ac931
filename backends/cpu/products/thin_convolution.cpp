// Float32 convolutions with few weights, whose kernel steps through the image by strides.
#include "cpu/encodings.h"
#include "cpu/parallel.h"
#include "cpu/products/convolution_strips.h"
#include "cpu/products/epilogue.h"
#include "cpu/products/packed_weights.h"
#include "cpu/products/planar_convolutions.h"
#include "cpu/products/product_kernels.h"
#include "ops/axes.h"

namespace tenon::cpu {
namespace {

ThinShape ThinShapeOf(const ConvolutionGeometry& geometry) {
  return {geometry.y, geometry.x, geometry.group_inputs, geometry.group_outputs};
}

/// Whether the network says that the layer has too few pixels to fill tiles: in all, as in
/// squeeze-and-excite, or in each row, unless its rows join. The shapes of a run do not count, as
/// weights are packed before those are known.
bool HasFewPixels(const Layer& layer) {
  constexpr int64_t kLeastPixels = 64;
  constexpr int64_t kLeastWidth = 16;
  const Shape& result = layer.Output()->Info().shape;
  if (!result.HasRank()) {
    return false;
  }
  const Shape& weights = layer.Input(1)->Info().shape;
  const std::vector<int64_t>& strides = layer.Op().As<ops::Convolution>().window.strides;
  const bool joins_rows = DimensionProduct(weights, 1, weights.Rank() - 1) == 1 &&
                          std::ranges::count(strides, 1) == std::ssize(strides);
  const int64_t width = result[result.Rank() - 2];
  const int64_t pixels = DimensionProduct(result, 1, result.Rank() - 1);
  return (pixels != Shape::kUnknown && pixels < kLeastPixels) ||
         (width != Shape::kUnknown && width < kLeastWidth && !joins_rows);
}

class ThinConvolution final : public Routine {
 public:
  ThinConvolution(const Request& request, const ConvolutionGeometry& geometry)
      : Routine("thin_convolution_f32", request),
        kernel_(Kernels().thin_convolution),
        geometry_(geometry),
        shape_(ThinShapeOf(geometry_)),
        epilogue_(request, shape_.outputs),
        weights_(request, WeightFormat(), Scratch()),
        pixels_(shape_.y.output * shape_.x.output),
        pixel_cycles_(ThinPixelCycles(ThisMachine(), shape_)),
        streams_input_(IsStreamed(ThisMachine(), request.inputs[0])) {}

  void Run(const Addresses& addresses) const override {
    const int64_t unit = kernel_.tile_pixels;
    const std::byte* weights = weights_.Get(Pool(), addresses).Matrix(0);
    const SourceRows source = geometry_.RowsOf(addresses.inputs[0]);
    const int64_t total = geometry_.images * pixels_;
    RunRanges(Pool(), DivideRoundingUp(total, unit), static_cast<double>(unit) * pixel_cycles_,
              [&](int64_t begin, int64_t end) {
                RunPixels(addresses, source, weights, begin * unit, std::min(total, end * unit), 0);
              });
  }

  void RunStrip(const Addresses& addresses, const Strip& strip) const {
    const std::byte* weights = weights_.Get(Pool(), addresses).Matrix(0);
    const SourceRows source = geometry_.RowsOf(addresses.inputs[0], strip);
    const int64_t first = geometry_.FirstPixel(strip.image, strip.first_row);
    ForEachPiece(first, geometry_.FirstPixel(strip.image, strip.end_row), pixel_cycles_,
                 [&](int64_t begin, int64_t end) {
                   RunPixels(addresses, source, weights, begin, end, first);
                 });
  }

 private:
  int64_t Depth() const { return geometry_.Taps() * shape_.inputs; }

  PackedWeights::Format WeightFormat() const {
    return {.name = Format("thin {}", shape_.y.kernel),
            .matrix = {nullptr, shape_.outputs, Depth(), Depth(), 1},
            .matrix_bytes = kernel_.packed_bytes(shape_),
            .pack = [this](const WeightMatrix& matrix, std::byte* packed) {
              kernel_.pack(shape_, matrix, packed);
            }};
  }

  /// Pixels are counted through all the images. The output's address is that of pixel `origin`.
  void RunPixels(const Addresses& addresses, const SourceRows& source, const std::byte* weights,
                 int64_t begin, int64_t end, int64_t origin) const {
    for (int64_t image = begin / pixels_; begin < end; begin = ++image * pixels_) {
      kernel_.run(
          {.shape = &shape_,
           .image = reinterpret_cast<const float*>(source.data + image * source.image_bytes),
           .ring_rows = source.ring_rows,
           .row_stride = geometry_.strides.row,
           .pixel_stride = geometry_.strides.pixel,
           .weights = weights,
           .first_pixel = begin - image * pixels_,
           .end_pixel = std::min(pixels_, end - image * pixels_),
           .destination = epilogue_.At(addresses, nullptr, begin, 0, origin),
           .streams_input = streams_input_ && source.ring_rows == INT64_MAX});
    }
  }

  const ThinKernel& kernel_;
  ConvolutionGeometry geometry_;
  ThinShape shape_;
  Epilogue epilogue_;
  PackedWeights weights_;
  /// Of one image of the result.
  int64_t pixels_;
  double pixel_cycles_;
  bool streams_input_;
};

}  // namespace

double ThinPixelCycles(const Machine& machine, const ThinShape& shape) {
  // Finishing a sum costs as much as this many products.
  constexpr int64_t kFinish = 8;
  const int64_t depth = shape.y.kernel * shape.x.kernel * shape.inputs;
  return static_cast<double>((depth + kFinish) * RoundUp<int64_t>(shape.outputs, 8)) /
         machine.rates.floats;
}

bool SuitsThinKernel(const Request& request) {
  if (!IsFloat32(request.inputs[0].info) || request.layer.Op().As<ops::Convolution>().groups != 1 ||
      HasFewPixels(request.layer) || KernelsFor(request).gemm != &KernelTable::float_gemm) {
    return false;
  }
  const ConvolutionGeometry geometry(request);
  const SlidingAxis& x = geometry.x;
  const bool reads_single_pixels =
      x.kernel == 1 && x.padding == 0 && (x.output - 1) * x.stride < x.input;
  return (reads_single_pixels || geometry.strides.pixel == geometry.group_inputs) &&
         request.resources.kernels.thin_convolution.suits(ThinShapeOf(geometry));
}

std::unique_ptr<Routine> PlanThinConvolution(const Request& request) {
  return std::make_unique<ThinConvolution>(request, ConvolutionGeometry(request));
}

std::unique_ptr<StripRoutine> PlanThinStrips(const Request& request, const StripPlace& place) {
  return std::make_unique<StripsOf<ThinConvolution>>(request, place);
}

}  // namespace tenon::cpu
