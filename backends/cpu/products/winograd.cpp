// 3x3 convolutions at stride 1, in fewer multiplications. A task takes a block of tiles: it
// turns their pixels into points once, and then for one strip of output channels after another
// multiplies every point and turns the sums into results, all within the second-level cache.
//
// A tile with an outlier, which the method would spread over all its results, is left out of that
// and summed directly afterwards, with taps that are worked back from the packed points.
#include <algorithm>
#include <array>
#include <bitset>
#include <cstring>

#include "base/memory_budget.h"
#include "cpu/parallel.h"
#include "cpu/products/convolution_geometry.h"
#include "cpu/products/epilogue.h"
#include "cpu/products/gemm_pieces.h"
#include "cpu/products/packed_weights.h"
#include "cpu/products/product_kernels.h"
#include "cpu/products/tiled_axis.h"
#include "cpu/routines.h"

namespace tenon::cpu {
namespace {

/// A block's points. Weights and sums pass through the same cache.
constexpr int64_t kPointBytes = 224 * 1024;
/// A block reads all the weights, which takes longer than their products with fewer tiles.
constexpr int64_t kLeastWinogradTiles = 30;
constexpr int64_t kMostWinogradTiles = 60;
constexpr int64_t kLineBytes = 64;
constexpr int64_t kSumSize = 4;
constexpr int64_t kLeastInputs = 8;
constexpr int64_t kTaps = 9;

/// An odd number of cache lines, so that a tile's points do not all compete for one set.
int64_t PointStride(int64_t elements, int64_t size) {
  return (DivideRoundingUp(elements * size, kLineBytes) | 1) * kLineBytes / size;
}

class WinogradConvolution final : public Routine {
 public:
  WinogradConvolution(const Request& request, const WinogradKernel& kernel)
      : Routine(KernelsFor(request).winograd_names[kernel.side == 2 ? 0 : 1], request),
        kernel_(kernel),
        gemm_(*kernel.gemm),
        shape_(request),
        y_(shape_.y, kernel.side),
        x_(shape_.x, kernel.side),
        span_(kernel.side + 2),
        tiles_(shape_.images * y_.count * x_.count),
        depth_(shape_.group_inputs),
        depth_stride_(RoundUp<int64_t>(depth_, gemm_.panel_columns)),
        strip_columns_(kernel.strip_columns),
        strips_(DivideRoundingUp(shape_.group_outputs, strip_columns_)),
        zero_point_(request.inputs[0].info.quantization.ZeroPoint()),
        epilogue_(request, shape_.Channels()),
        weights_(request, WeightFormat(), Scratch()) {
    ChooseBlocks();
    ChooseGains();
    ScratchLayout thread;
    // The direct sums use the memory of the rows and the points again.
    const int64_t line_pixels = std::min(block_tiles_, x_.count) * kernel.side;
    const bool may_sum_directly = kernel.to_taps != nullptr;
    thread.Reserve(gemm_.scratch_bytes(std::max(block_tiles_, line_pixels), depth_));
    zeros_ = thread.Reserve(depth_ * shape_.element_size);
    rows_ = thread.Reserve(std::max(Points() * block_tiles_, kTaps * line_pixels) * sizeof(void*));
    points_ = thread.Reserve(std::max<size_t>(
        Points() * PixelPointStride(block_tiles_) * kernel.point_size,
        may_sum_directly ? gemm_.packed_bytes(gemm_.panel_columns, kTaps * depth_) : 0));
    sums_ = thread.Reserve(Points() * SumStride(block_tiles_) * kSumSize);
    thread_parts_ = Scratch().ReserveForEach(threads_, thread.Bytes());
  }

  void Run(const Addresses& addresses) const override {
    const PackedWeights::View weights = weights_.Get(Pool(), addresses);
    RunTasks(Pool(), threads_, shape_.groups * blocks_ * slices_, [&](int64_t index, int thread) {
      const int64_t slice = index % slices_;
      const int64_t block = index / slices_ % blocks_;
      const int64_t group = index / slices_ / blocks_;
      Block work{FirstTile(block), FirstTile(block + 1) - FirstTile(block),
                 addresses.inputs[0] + group * depth_ * shape_.element_size,
                 thread_parts_.Of(addresses.scratch, thread),
                 gains_.empty() ? nullptr : gains_.data() + group * depth_};
      const Destination to =
          epilogue_.At(addresses, weights.scales, 0, group * shape_.group_outputs);
      TransformPixels(work, to.integers->input);
      const int64_t first_strip = strips_ * slice / slices_;
      const int64_t end_strip = strips_ * (slice + 1) / slices_;
      for (int64_t strip = first_strip; strip < end_strip; ++strip) {
        Multiply(work, weights.Matrix(group), strip);
        TransformSums(work, to, strip);
      }
      for (int64_t strip = first_strip; strip < end_strip && work.has_outlier.any(); ++strip) {
        SumDirectly(work, addresses, weights.Matrix(group), group, strip);
      }
    });
  }

  /// False if a weight is infinite, NaN or huge. Its points would then spoil the taps beside it.
  bool SuitsWeights() const {
    const PackedWeights::View weights = weights_.Get(Pool(), {});
    for (int64_t group = 0; group < shape_.groups; ++group) {
      if (std::memchr(weights.Matrix(group) + VerdictOffset(0), 0, strips_) != nullptr) {
        return false;
      }
    }
    return true;
  }

 private:
  struct Block {
    int64_t first_tile;
    int64_t tiles;
    /// The group's first channel.
    const std::byte* input;
    std::byte* scratch;
    const float* gains;
    /// By tile.
    std::bitset<kMostWinogradTiles> has_outlier{};
  };

  struct Panel {
    int64_t first_channel;
    int64_t channels;
  };

  int64_t Points() const { return span_ * span_; }
  int64_t PixelPointStride(int64_t rows) const {
    return PointStride(rows * depth_stride_, kernel_.point_size);
  }
  int64_t SumStride(int64_t rows) const { return PointStride(rows * strip_columns_, kSumSize); }
  int64_t ColumnsOf(int64_t strip) const {
    return std::min(strip_columns_, shape_.group_outputs - strip * strip_columns_);
  }
  /// Where a strip's weights for a point start. They are in the order of use.
  size_t WeightOffset(int64_t strip, int64_t point) const {
    return strip * Points() * gemm_.packed_bytes(strip_columns_, depth_) +
           point * gemm_.packed_bytes(ColumnsOf(strip), depth_);
  }

  /// After the points of float weights comes each strip's L1 norm for each input channel.
  size_t NormsOffset(int64_t strip) const {
    return WeightOffset(strips_ - 1, Points()) + strip * NormCount() * sizeof(float);
  }
  int64_t NormCount() const { return kernel_.to_taps != nullptr ? depth_ : 0; }
  /// Last comes a byte for each strip, which is zero if its weights do not suit.
  size_t VerdictOffset(int64_t strip) const { return NormsOffset(strips_) + strip; }

  PackedWeights::Format WeightFormat() const {
    return {.name = Format("winograd {} with norms and verdicts", kernel_.side),
            .count = shape_.groups,
            .matrix = {nullptr, shape_.group_outputs, kTaps * depth_, kTaps * depth_, 1},
            .has_own_channels = true,
            .matrix_bytes = VerdictOffset(strips_),
            .pack = [this](const WeightMatrix& part, std::byte* packed) { Pack(part, packed); },
            .part_columns = strip_columns_};
  }

  /// `weights` are whole strips.
  void Pack(const WeightMatrix& weights, std::byte* packed) const {
    const int64_t first = weights.first_column / strip_columns_;
    const int64_t size = kernel_.point_size;
    const int64_t stride = PixelPointStride(strip_columns_);
    const Charge charge(Points() * stride * size);
    const auto points = std::make_unique_for_overwrite<std::byte[]>(Points() * stride * size);
    for (int64_t strip = first; (strip - first) * strip_columns_ < weights.columns; ++strip) {
      bool suits = true;
      auto* norms = reinterpret_cast<float*>(packed + NormsOffset(strip));
      std::fill_n(norms, NormCount(), 0.0F);
      for (int64_t index = 0; index < ColumnsOf(strip); ++index) {
        const int64_t column = (strip - first) * strip_columns_ + index;
        suits &=
            kernel_.from_weights(static_cast<const std::byte*>(weights.data) +
                                     column * weights.column_stride * shape_.element_size,
                                 weights.formats != nullptr ? weights.formats + column : nullptr,
                                 {&points[index * depth_stride_ * size], stride, depth_}, norms);
      }
      packed[VerdictOffset(strip)] = static_cast<std::byte>(suits);
      for (int64_t point = 0; point < Points(); ++point) {
        gemm_.pack({&points[point * stride * size], ColumnsOf(strip), depth_, depth_stride_, 1},
                   packed + WeightOffset(strip, point));
      }
    }
  }

  /// A channel of large numbers under small weights must not hide another's outlier, so channels
  /// count by their weights' norms where those differ much.
  void ChooseGains() {
    constexpr float kLeastEvenGain = 1.0F / 8;
    // A pixel that would overflow the transforms still has an infinite energy.
    constexpr float kLeastGain = 0x1p-40F;
    const PackedWeights::View weights = weights_.Get(Pool(), {});
    BudgetedVector<float> gains(shape_.groups * NormCount());
    for (int64_t group = 0; group < shape_.groups && !gains.empty(); ++group) {
      const std::span own(gains.data() + group * depth_, depth_);
      for (int64_t strip = 0; strip < strips_; ++strip) {
        const auto* norms =
            reinterpret_cast<const float*>(weights.Matrix(group) + NormsOffset(strip));
        std::transform(own.begin(), own.end(), norms, own.begin(), std::plus());
      }
      const float largest = *std::ranges::max_element(own);
      for (float& gain : own) {
        gain = largest > 0 ? std::max(kLeastGain, gain / largest) : 1;
      }
    }
    if (std::ranges::any_of(gains, [](float gain) { return gain < kLeastEvenGain; })) {
      gains_ = std::move(gains);
    }
  }

  /// Threads take blocks if there are enough tiles, and else strips, each transforming all pixels.
  void ChooseBlocks() {
    threads_ = ThreadsFor(Pool(), static_cast<double>(tiles_ * Points() * depth_) *
                                      static_cast<double>(shape_.Channels()) / 16);
    const int64_t fitting = kPointBytes / (Points() * depth_stride_ * kernel_.point_size);
    const int64_t units = DivideRoundingUp<int64_t>(tiles_, gemm_.tile_rows);
    blocks_ = DivideRoundingUp(
        units, std::clamp(fitting, kLeastWinogradTiles, kMostWinogradTiles) / gemm_.tile_rows);
    const int64_t shares = SharesFor(Pool(), threads_);
    if (blocks_ >= shares || strips_ == 1) {
      blocks_ = std::min(units, RoundUp(blocks_, shares));
    } else if (shape_.groups < shares) {
      slices_ = std::min(strips_, DivideRoundingUp(shares, blocks_));
    }
    block_tiles_ = DivideRoundingUp(tiles_, blocks_);
  }

  int64_t FirstTile(int64_t block) const { return tiles_ * block / blocks_; }

  const std::byte* ImageOf(const Block& block, int64_t line) const {
    return block.input + line / y_.count * shape_.strides.image * shape_.element_size;
  }

  /// Points at `count` pixels of one row under a line of tiles, from pixel `first` of tile
  /// `column`.
  void PointAlongRow(const Block& block, const std::byte* image, int64_t y, int64_t column,
                     int64_t first, int64_t count, const void** pointers) const {
    const std::byte* zeros = block.scratch + zeros_;
    const std::byte* row =
        image + std::max<int64_t>(y, 0) * shape_.strides.row * shape_.element_size;
    const int64_t pixel_bytes = shape_.strides.pixel * shape_.element_size;
    const uint64_t width = y < 0 ? 0 : shape_.x.input;
    const int64_t step = shape_.x.dilation;
    int64_t x = x_.FirstResult(column) - shape_.x.padding + first * step;
    for (int64_t pixel = 0; pixel < count; ++pixel, x += step) {
      pointers[pixel] = static_cast<uint64_t>(x) < width ? row + x * pixel_bytes : zeros;
    }
  }

  /// Among all the result's pixels, the first of a line of tiles.
  int64_t FirstPixelOf(int64_t line) const {
    return shape_.FirstPixel(line / y_.count, y_.FirstResult(line % y_.count));
  }

  void TransformPixels(Block& block, const ByteFormat& format) const {
    std::memset(block.scratch + zeros_, zero_point_, depth_ * shape_.element_size);
    const int64_t stride = PixelPointStride(block.tiles);
    const int64_t tile_bytes = depth_stride_ * kernel_.point_size;
    auto** rows = reinterpret_cast<const void**>(block.scratch + rows_);
    for (int64_t point = 0; point < Points(); ++point) {
      PointEvenly(block.scratch + points_ + point * stride * kernel_.point_size, tile_bytes,
                  block.tiles, rows + point * block.tiles);
    }
    std::array<const void*, WinogradKernel::kMostSpan * WinogradKernel::kMostSpan> pixels{};
    int64_t line = block.first_tile / x_.count;
    int64_t column = block.first_tile % x_.count;
    for (int64_t index = 0; index < block.tiles; ++line, column = 0) {
      const std::byte* image = ImageOf(block, line);
      const int64_t row = line % y_.count;
      for (; column < x_.count && index < block.tiles; ++column, ++index) {
        for (int64_t y = 0; y < span_; ++y) {
          PointAlongRow(block, image, y_.Pixel(row, y), column, 0, span_, &pixels[y * span_]);
        }
        std::byte* points = block.scratch + points_ + index * tile_bytes;
        block.has_outlier[index] =
            !kernel_.from_pixels({pixels.data(), y_.Results(row), x_.Results(column), block.gains},
                                 &format, {points, stride, depth_});
      }
    }
  }

  void Multiply(const Block& block, const std::byte* weights, int64_t strip) const {
    GemmBlock product{.pointers = reinterpret_cast<const void**>(block.scratch + rows_),
                      .rows = block.tiles,
                      .segment_depth = depth_,
                      .weights = weights + WeightOffset(strip, 0),
                      .end_column = RoundUp<int64_t>(ColumnsOf(strip), gemm_.panel_columns / 2),
                      .destination = {nullptr, strip_columns_},
                      .scratch = block.scratch};
    const size_t point_bytes = gemm_.packed_bytes(ColumnsOf(strip), depth_);
    const int64_t stride = SumStride(block.tiles);
    for (int64_t point = 0; point < Points(); ++point) {
      product.destination.output = block.scratch + sums_ + point * stride * kSumSize;
      RunGemm(gemm_, product);
      product.pointers += block.tiles;
      product.weights += point_bytes;
    }
  }

  void TransformSums(const Block& block, const Destination& to, int64_t strip) const {
    const int64_t stride = SumStride(block.tiles);
    int64_t line = block.first_tile / x_.count;
    int64_t column = block.first_tile % x_.count;
    for (int64_t index = 0; index < block.tiles; ++line, column = 0) {
      const int64_t first_pixel = FirstPixelOf(line);
      const int64_t rows = y_.Results(line % y_.count);
      for (; column < x_.count && index < block.tiles; ++column, ++index) {
        if (block.has_outlier[index]) {
          continue;
        }
        kernel_.to_results(
            {block.scratch + sums_ + index * strip_columns_ * kSumSize, stride, ColumnsOf(strip)},
            {.destination = &to,
             .first_channel = strip * strip_columns_,
             .first_pixel = first_pixel + x_.FirstResult(column),
             .rows = rows,
             .row_step = shape_.y.dilation * shape_.x.output,
             .columns = x_.Results(column),
             .column_step = shape_.x.dilation});
      }
    }
  }

  /// Gives a strip's results for the tiles that `TransformSums` left, a panel at a time.
  void SumDirectly(const Block& block, const Addresses& addresses, const std::byte* weights,
                   int64_t group, int64_t strip) const {
    for (int64_t column = 0; column < ColumnsOf(strip); column += gemm_.panel_columns) {
      kernel_.to_taps(weights + WeightOffset(strip, 0) + gemm_.packed_bytes(column, depth_),
                      gemm_.packed_bytes(ColumnsOf(strip), depth_), depth_,
                      block.scratch + points_);
      const Panel panel{group * shape_.group_outputs + strip * strip_columns_ + column,
                        std::min<int64_t>(gemm_.panel_columns, ColumnsOf(strip) - column)};
      for (int64_t index = 0; index < block.tiles;) {
        const int64_t tiles = OutliersFrom(block, index);
        if (tiles > 0) {
          SumTiles(block, addresses, panel, block.first_tile + index, tiles);
        }
        index += std::max<int64_t>(tiles, 1);
      }
    }
  }

  /// How many tiles from `index` on have outliers, and results that continue one another's rows.
  int64_t OutliersFrom(const Block& block, int64_t index) const {
    const int64_t most = x_.phases > 1 ? 1 : x_.count - (block.first_tile + index) % x_.count;
    int64_t tiles = 0;
    while (tiles < std::min(most, block.tiles - index) && block.has_outlier[index + tiles]) {
      ++tiles;
    }
    return tiles;
  }

  /// One product for each row of results of some tiles that lie side by side.
  void SumTiles(const Block& block, const Addresses& addresses, const Panel& panel,
                int64_t first_tile, int64_t tiles) const {
    const int64_t line = first_tile / x_.count;
    const int64_t column = first_tile % x_.count;
    const int64_t count = (tiles - 1) * kernel_.side + x_.Results(column + tiles - 1);
    const std::byte* image = ImageOf(block, line);
    auto** pointers = reinterpret_cast<const void**>(block.scratch + rows_);
    for (int64_t row = 0; row < y_.Results(line % y_.count) && count > 0; ++row) {
      for (int64_t tap = 0; tap < kTaps; ++tap) {
        PointAlongRow(block, image, y_.Pixel(line % y_.count, row + tap / 3), column, tap % 3,
                      count, pointers + tap * count);
      }
      Destination to = epilogue_.At(
          addresses, nullptr,
          FirstPixelOf(line) + row * shape_.y.dilation * shape_.x.output + x_.FirstResult(column),
          panel.first_channel);
      to.output_stride *= shape_.x.dilation;
      to.residual_stride *= shape_.x.dilation;
      RunGemm(gemm_, {pointers, count, kTaps, depth_, block.scratch + points_, 0, panel.channels,
                      to, block.scratch});
    }
  }

  const WinogradKernel& kernel_;
  const GemmKernel& gemm_;
  ConvolutionGeometry shape_;
  TiledAxis y_;
  TiledAxis x_;
  /// The pixels along a tile's side.
  int64_t span_;
  int64_t tiles_;
  int64_t depth_;
  int64_t depth_stride_;
  int64_t strip_columns_;
  int64_t strips_;
  int zero_point_;
  Epilogue epilogue_;
  PackedWeights weights_;
  /// For each input channel, or empty if all count alike.
  BudgetedVector<float> gains_;
  int threads_ = 1;
  int64_t blocks_ = 1;
  int64_t block_tiles_ = 1;
  int64_t slices_ = 1;
  ThreadParts thread_parts_;
  /// Within a thread's scratch, which starts with the GEMM's. `rows_` points to each tile's points.
  size_t zeros_ = 0;
  size_t rows_ = 0;
  size_t points_ = 0;
  size_t sums_ = 0;
};

/// Rough cycles for a group's `rows` x `points` products. Weights grow with the points, and arrive
/// from memory meanwhile, which takes about as long as their products with 14 rows.
double ProductCycles(const ConvolutionGeometry& shape, int64_t rows, int64_t points) {
  constexpr int64_t kRowsToHideWeights = 14;
  return static_cast<double>(std::max(rows, kRowsToHideWeights) * points) *
         static_cast<double>(shape.group_inputs * RoundUp<int64_t>(shape.group_outputs, 8)) / 16;
}

double WinogradCycles(const ConvolutionGeometry& shape, int64_t side) {
  constexpr double kCyclesPerChannel = 0.55;
  constexpr double kCyclesPerPoint = 6;
  const int64_t tiles =
      shape.images * TiledAxis(shape.y, side).count * TiledAxis(shape.x, side).count;
  const int64_t points = (side + 2) * (side + 2);
  const auto channels = static_cast<double>(shape.group_inputs + shape.group_outputs);
  return ProductCycles(shape, tiles, points) +
         static_cast<double>(tiles * points) * (kCyclesPerChannel * channels + kCyclesPerPoint);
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

}  // namespace

bool MaySuitWinograd(const Layer& layer) {
  const Shape& weights = layer.Input(1)->Info().shape;
  const std::vector<int64_t>& strides = layer.Op().As<ops::Convolution>().window.strides;
  return weights.Rank() == 4 && weights[1] == 3 && weights[2] == 3 && weights[3] >= kLeastInputs &&
         std::ranges::all_of(strides, [](int64_t stride) { return stride == 1; });
}

std::unique_ptr<Routine> PlanWinograd(const Request& request) {
  // Too small a gain is not worth the larger weights and rounding error.
  constexpr double kLargestShare = 0.85;
  const ConvolutionGeometry shape(request);
  const auto suits = [](const SlidingAxis& axis) { return axis.kernel == 3 && axis.stride == 1; };
  if (!suits(shape.y) || !suits(shape.x) || shape.group_inputs < kLeastInputs ||
      request.layer.Input(1)->GetConstant() == nullptr || request.resources.prefer_memory) {
    return nullptr;
  }
  const WinogradKernel* best = nullptr;
  double least =
      kLargestShare * ProductCycles(shape, shape.images * shape.y.output * shape.x.output, 9);
  for (const WinogradKernel& kernel : CandidatesFor(request)) {
    if (const double cycles = WinogradCycles(shape, kernel.side); cycles < least) {
      best = &kernel;
      least = cycles;
    }
  }
  if (best == nullptr) {
    return nullptr;
  }
  auto routine = std::make_unique<WinogradConvolution>(request, *best);
  return routine->SuitsWeights() ? std::move(routine) : nullptr;
}

}  // namespace tenon::cpu
