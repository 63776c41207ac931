// Which convolutions take Winograd's method, and by which rule.
#include <algorithm>
#include <cmath>

#include "cpu/depthwise/windows.h"
#include "cpu/encodings.h"
#include "cpu/products/product_kernels.h"
#include "cpu/products/winograd.h"
#include "cpu/routines.h"

namespace tenon::cpu {
namespace {

constexpr int64_t kLeastSquareInputs = 8;
/// In and out. A line saves less than a square, so it needs more channels to repay its transforms.
constexpr int64_t kLeastLineChannels = 16;
/// The rounding of a point's sum grows with its depth, and a line of ten points magnifies it most.
constexpr int64_t kMostDepthForTenPoints = 512;
/// What is assumed of an axis whose length the network leaves open.
constexpr int64_t kUsualLength = 240;
/// Larger weights must serve many tiles to repay the memory that their points take.
constexpr size_t kLargeLineWeightBytes = size_t{2} << 20;
constexpr int64_t kLeastTilesForLargeWeights = 28;

bool HasLargeWeights(const Layer& layer) {
  return layer.Input(1)->Info().ByteSize() > kLargeLineWeightBytes;
}

/// Rough cycles for a group's `rows` x `points` products. Weights grow with the points, and arrive
/// from memory meanwhile, which takes about as long as their products with 14 rows. The
/// rule decides a result's last bits, so these estimates are the same for every machine.
double ProductCycles(const ConvolutionGeometry& shape, int64_t rows, int64_t points) {
  constexpr int64_t kRowsToHideWeights = 14;
  return static_cast<double>(std::max(rows, kRowsToHideWeights)) * static_cast<double>(points) *
         static_cast<double>(shape.group_inputs * RoundUp<int64_t>(shape.group_outputs, 8)) / 16;
}

/// Infinite if the method cannot make the kernel, or would round too much.
double WinogradCycles(const ConvolutionGeometry& shape, WinogradMethod method) {
  constexpr double kCyclesPerChannel = 0.55;
  constexpr double kCyclesPerPoint = 6;
  const WinogradTiles tiles(shape, method);
  const auto channels =
      static_cast<double>(tiles.RowSegments() * shape.group_inputs + shape.group_outputs);
  const bool is_too_deep = method.kernel->axes == 1 && tiles.Points() >= 10 &&
                           tiles.Segments() * shape.group_inputs > kMostDepthForTenPoints;
  return !tiles.CoverKernel() || is_too_deep
             ? INFINITY
             : ProductCycles(shape, tiles.Count(), tiles.Points() * tiles.Segments()) +
                   static_cast<double>(tiles.Count() * tiles.Points()) *
                       (kCyclesPerChannel * channels + kCyclesPerPoint);
}

/// The kernels for the layer's encodings. The integer one is exact, so `winograd` leaves it on.
std::span<const WinogradKernel> CandidatesFor(const Request& request) {
  const KernelTable& kernels = request.resources.kernels;
  const auto gemm = KernelsFor(request).gemm;
  if (gemm == &KernelTable::float_gemm && request.resources.winograd) {
    return kernels.float_winograd;
  }
  // Its sums are four times the convolution's, whose terms are below 2^16 whatever the zero points.
  const bool fits = 4 * 9 * request.inputs[1].Channels() * UINT8_MAX * UINT8_MAX <= INT32_MAX;
  const bool has_one =
      gemm == &KernelTable::integer_gemm && kernels.integer_winograd.gemm != nullptr;
  return {&kernels.integer_winograd, has_one && fits ? 1U : 0U};
}

/// It has no kernel if there is no candidate over that many axes.
WinogradMethod QuickestMethod(const Request& request, const ConvolutionGeometry& shape, int axes) {
  WinogradMethod best{};
  double least = INFINITY;
  for (const WinogradKernel& kernel : CandidatesFor(request)) {
    for (const bool is_vertical : {false, true}) {
      const WinogradMethod method{&kernel, is_vertical};
      if (const double cycles = kernel.axes == axes ? WinogradCycles(shape, method) : INFINITY;
          cycles < least) {
        best = method;
        least = cycles;
      }
    }
  }
  return best;
}

/// The rule of a line does not follow the sizes that the network leaves open, or sentences of
/// different lengths would each keep a packing of their own.
ConvolutionGeometry WithUsualSizes(ConvolutionGeometry shape, const Shape& declared) {
  const auto is_open = [&](int axis) {
    return !declared.HasRank() ||
           declared[(axis + declared.Rank()) % declared.Rank()] == Shape::kUnknown;
  };
  if (is_open(0)) {
    shape.images = 1;
  }
  if (is_open(-2)) {
    shape.x.output = kUsualLength * shape.x.dilation;
  }
  if (declared.Rank() == 4 && is_open(1)) {
    shape.y.output = kUsualLength * shape.y.dilation;
  }
  return shape;
}

/// Along the last two axes. The planes of a volume may lie at any stride.
bool HasUnitStrides(const Layer& layer) {
  const std::span strides(layer.Op().As<ops::Convolution>().window.strides);
  return std::ranges::all_of(strides.last(std::min<size_t>(strides.size(), 2)),
                             [](int64_t stride) { return stride == 1; });
}

std::unique_ptr<Routine> PlanWinogradAfter(const Request& request, std::optional<float> slope) {
  // Too small a gain is not worth the larger weights and rounding error.
  constexpr double kLargestShare = 0.85;
  const Layer& layer = request.layer;
  const bool is_line = MaySuitLineWinograd(layer);
  if ((!is_line && !MaySuitWinograd(layer)) || layer.Input(1)->GetConstant() == nullptr ||
      request.resources.prefer_memory) {
    return nullptr;
  }
  const ConvolutionGeometry shape(request);
  const WinogradMethod method =
      is_line ? QuickestMethod(request, WithUsualSizes(shape, layer.Input(0)->Info().shape), 1)
              : QuickestMethod(request, shape, 2);
  if (method.kernel == nullptr ||
      (is_line && HasLargeWeights(layer) &&
       WinogradTiles(shape, method).Count() < kLeastTilesForLargeWeights)) {
    return nullptr;
  }
  const double direct =
      ProductCycles(shape, shape.images * shape.y.output * shape.x.output, shape.Taps());
  return WinogradCycles(shape, method) < kLargestShare * direct
             ? MakeWinograd(request, method, slope)
             : nullptr;
}

}  // namespace

bool MaySuitWinograd(const Layer& layer) {
  const Shape& weights = layer.Input(1)->Info().shape;
  const int rank = weights.Rank();
  const bool is_float_volume = rank == 5 && weights[1] > 0 && IsFloat32(layer.Input(0)->Info()) &&
                               IsFloat32(layer.Input(1)->Info());
  return (rank == 4 || is_float_volume) && weights[rank - 3] == 3 && weights[rank - 2] == 3 &&
         weights[rank - 1] >= kLeastSquareInputs && HasUnitStrides(layer);
}

bool MaySuitLineWinograd(const Layer& layer) {
  const TensorInfo& weights = layer.Input(1)->Info();
  const Shape& shape = weights.shape;
  if (layer.Input(1)->GetConstant() == nullptr || !IsFloat32(weights) ||
      !IsFloat32(layer.Input(0)->Info()) || shape.Rank() > 4 || MaySuitWinograd(layer)) {
    return false;
  }
  const int64_t outputs = shape[0] / layer.Op().As<ops::Convolution>().groups;
  // Two taps gain too little to make up for strips.
  const int64_t least_taps = shape.Rank() == 4 ? 3 : 2;
  return shape.ElementCount() > 0 && std::max(shape[1], shape[shape.Rank() - 2]) >= least_taps &&
         std::min(outputs, shape[shape.Rank() - 1]) >= kLeastLineChannels && HasUnitStrides(layer);
}

Shape UsualLineData(const Layer& layer, Shape window) {
  const Shape& declared = layer.Input(0)->Info().shape;
  const int64_t length = HasLargeWeights(layer) ? 0 : kUsualLength;
  for (int axis = 0; axis + 1 < window.Rank(); ++axis) {
    const bool is_known = declared.HasRank() && declared[axis] != Shape::kUnknown;
    window[axis] = is_known ? declared[axis] : CheckedAdd(window[axis], axis > 0 ? length : 0);
  }
  return window;
}

std::unique_ptr<Routine> PlanWinograd(const Request& request) {
  return PlanWinogradAfter(request, std::nullopt);
}

bool MayLeakIntoWinograd(const Layer& before, const Layer& next) {
  return Applies<ops::Unary>(before, ops::UnaryFunction::LeakyRelu) &&
         IsFloat32(before.Input(0)->Info()) && std::isfinite(before.Op().As<ops::Unary>().alpha) &&
         next.Op().Is<ops::Convolution>() && next.Input(0) == before.Output() &&
         MaySuitLineWinograd(next);
}

std::unique_ptr<Routine> PlanLeakyWinograd(const Request& whole,
                                           std::span<const LinkRequest> links) {
  if (links.size() < 2 ||
      !MayLeakIntoWinograd(*links[0].link.group.head, *links[1].link.group.head) ||
      !AcceptsImages(0, links[0].inputs[0]) || links[1].output.info.shape.ElementCount() == 0) {
    return nullptr;
  }
  LinkRequest convolution = links[1];
  convolution.inputs[0] = links[0].inputs[0];
  const Request request = convolution.With(whole.resources);
  return AddBroadcasts(request)
             ? nullptr
             : PlanWinogradAfter(request, links[0].link.group.head->Op().As<ops::Unary>().alpha);
}

}  // namespace tenon::cpu
