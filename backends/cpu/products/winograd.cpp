// Convolutions at stride 1, in fewer multiplications. A task takes a block of tiles: it turns their
// pixels into points once, and then for one strip of output channels after another multiplies every
// point and turns the sums into results, all within the second-level cache.
//
// A tile with an outlier, which the method would spread over all its results, is left out of that
// and summed directly afterwards, with taps that are worked back from the packed points.
#include "cpu/products/winograd.h"

#include <algorithm>
#include <cstring>

#include "cpu/parallel.h"
#include "cpu/products/epilogue.h"
#include "cpu/products/gemm_schedule.h"
#include "cpu/products/lookahead_list.h"
#include "cpu/products/product_kernels.h"
#include "cpu/products/winograd_weights.h"

namespace tenon::cpu {
namespace {

constexpr int64_t kSumSize = 4;

std::string WinogradName(const Request& request, const WinogradKernel& kernel) {
  return kernel.axes == 2
             ? std::string(KernelsFor(request).winograd_names[kernel.side == 2 ? 0 : 1])
             : Format("winograd1d_{}_{}_f32", kernel.side, kernel.taps);
}

/// Two at a time, which the compiler does not find at -O2.
void PointAtPlaces(const std::byte* origin, const int64_t* places, int64_t count,
                   const void** pointers) {
  using Pair = uintptr_t __attribute__((vector_size(2 * sizeof(uintptr_t))));
#pragma GCC unroll 2
  for (int64_t index = 0; index + 2 <= count; index += 2) {
    Pair pair;
    std::memcpy(&pair, places + index, sizeof(pair));
    pair += reinterpret_cast<uintptr_t>(origin);
    std::memcpy(static_cast<void*>(pointers + index), &pair, sizeof(pair));
  }
  pointers[count - 1] = origin + places[count - 1];
}

class WinogradConvolution final : public Routine {
 public:
  WinogradConvolution(const Request& request, WinogradMethod method, std::optional<float> slope)
      : Routine(WinogradName(request, *method.kernel), request),
        kernel_(*method.kernel),
        tiles_(ConvolutionGeometry(request), method),
        shape_(tiles_.Geometry()),
        gemm_(QuickestGemm(request.resources, kernel_.gemm, tiles_.Count(), shape_.group_outputs)),
        pixel_offsets_(tiles_.PixelOffsets()),
        result_offsets_(tiles_.ResultOffsets()),
        depth_(shape_.group_inputs),
        depth_stride_(RoundUp<int64_t>(depth_, 2 * gemm_.panel_columns / kernel_.point_size)),
        panels_(DivideRoundingUp<int64_t>(shape_.group_outputs, gemm_.panel_columns)),
        zero_point_(request.inputs[0].info.quantization.ZeroPoint()),
        slope_(slope),
        direct_tiles_(std::max(1, (slope ? 8 : 64) / static_cast<int>(tiles_.X().side))),
        epilogue_(request, shape_.Channels()),
        weights_(request, kernel_, tiles_, Scratch()) {
    schedule_ = ScheduleWinograd(request, kernel_, tiles_, [this](const WinogradSchedule& tried) {
      ScratchLayout scratch;
      LayOut(tried, scratch);
      return static_cast<int64_t>(scratch.Bytes());
    });
    // Smaller operands are likely to be in the second-level cache already.
    looks_ahead_ = kernel_.point_size == sizeof(float) &&
                   tiles_.X().phases <= tiles_.Count() / schedule_.blocks &&
                   request.inputs[0].info.ByteSize() + request.outputs[0].info.ByteSize() >=
                       static_cast<size_t>(2 * ThisMachine().cache_bytes);
    LayOut(schedule_, Scratch());
  }

  bool SuitsWeights() const { return weights_.SuitMethod(); }

  void Run(const Addresses& addresses) const override {
    const Operands operands{
        addresses.inputs[0],
        {addresses.inputs.subspan(slope_ ? 1 : 0), addresses.outputs, addresses.scratch}};
    if (schedule_.slices > 1) {
      return RunInSlices(operands);
    }
    RunTasks(Pool(), schedule_.threads, Blocks(), [&](int64_t index, int thread) {
      const Block block = BlockOf(operands, index, thread);
      std::byte* scratch = thread_parts_.Of(addresses.scratch, thread);
      Describe(block);
      TransformPixels(block, 0, block.tiles->source_count);
      const bool has_outliers = LeaveOutOutliers(block);
      LookaheadList ahead;
      if (looks_ahead_) {
        ListNeeds(block, ahead);
      }
      Multiply(block, 0, panels_, scratch,
               ahead.SpreadOver(block.tiles->tiles * tiles_.Points() * tiles_.Segments() * depth_ *
                                shape_.group_outputs));
      if (has_outliers) {
        SumDirectly(block, scratch);
      }
    });
  }

 private:
  struct Operands {
    const std::byte* data;
    /// By the convolution's own slots.
    Addresses addresses;
  };

  struct Block {
    const Operands& operands;
    int64_t index;
    int64_t group;
    /// The group's first channel.
    const std::byte* data;
    std::byte* memory;
    TileBlock* tiles;
  };

  struct Panel {
    int64_t first_channel;
    int64_t channels;
  };

  void LayOut(const WinogradSchedule& schedule, ScratchLayout& scratch) {
    const int64_t tiles = DivideRoundingUp(tiles_.Count(), schedule.blocks);
    const int64_t sources = tiles_.MostSources(tiles);
    const int64_t segments = tiles_.Segments();
    // A direct sum has a segment for each tap, and keeps its weights where the points were.
    const int64_t taps = kernel_.to_taps != nullptr ? segments * tiles_.SegmentTaps() : 0;
    const int64_t pixels = direct_tiles_ * tiles_.X().side;
    point_stride_ = PointStride(sources * depth_stride_, kernel_.point_size);
    sum_columns_ = std::min<int64_t>(
        schedule.sum_columns, DivideRoundingUp(panels_, schedule.slices) * gemm_.panel_columns);
    if (taps > 0) {
      sum_columns_ =
          std::min(sum_columns_, RoundUp<int64_t>(shape_.group_outputs, gemm_.panel_columns / 2));
    }
    sum_stride_ = PointStride(tiles * sum_columns_, kSumSize);

    ScratchLayout block;
    block.Reserve(sizeof(TileBlock));
    zeros_ = block.Reserve(depth_ * shape_.element_size);
    targets_ = block.Reserve(tiles * sizeof(WinogradTarget));
    sources_ = block.Reserve(sources * sizeof(WinogradSource));
    places_ = block.Reserve(segments * tiles * sizeof(int64_t));
    points_ =
        block.Reserve(std::max<size_t>(tiles_.Points() * point_stride_ * kernel_.point_size,
                                       gemm_.packed_bytes(gemm_.panel_columns, taps * depth_)));
    block_parts_ = scratch.ReserveForEach(
        static_cast<int>(schedule.slices > 1 ? shape_.groups * schedule.blocks : schedule.threads),
        block.Bytes());

    ScratchLayout thread;
    thread.Reserve(gemm_.scratch_bytes(std::max(tiles, pixels), std::max(segments, taps) * depth_));
    rows_ = thread.Reserve(std::max(segments * tiles, taps * pixels) * sizeof(void*));
    sums_ = thread.Reserve(
        std::max(tiles_.Points() * sum_stride_, slope_ ? taps * pixels * depth_ : 0) * kSumSize);
    thread_parts_ = scratch.ReserveForEach(schedule.threads, thread.Bytes());
  }

  int64_t Blocks() const { return shape_.groups * schedule_.blocks; }

  Block BlockOf(const Operands& operands, int64_t index, int64_t part) const {
    const int64_t group = index / schedule_.blocks;
    std::byte* memory = block_parts_.Of(operands.addresses.scratch, static_cast<int>(part));
    return {operands, index % schedule_.blocks,
            group,    operands.data + group * depth_ * shape_.element_size,
            memory,   reinterpret_cast<TileBlock*>(memory)};
  }

  /// The tiles are too few to go round, so the threads first make all the points together.
  void RunInSlices(const Operands& operands) const {
    const int64_t slices = schedule_.slices;
    const auto block_of = [&](int64_t index) { return BlockOf(operands, index, index); };
    const auto scratch_of = [&](int thread) {
      return thread_parts_.Of(operands.addresses.scratch, thread);
    };
    for (int64_t index = 0; index < Blocks(); ++index) {
      Describe(block_of(index));
    }
    RunTasks(Pool(), schedule_.threads, Blocks() * slices, [&](int64_t task, int /*thread*/) {
      const Block block = block_of(task / slices);
      const int64_t count = block.tiles->source_count;
      TransformPixels(block, count * (task % slices) / slices,
                      count * (task % slices + 1) / slices);
    });
    bool has_outliers = false;
    for (int64_t index = 0; index < Blocks(); ++index) {
      has_outliers |= LeaveOutOutliers(block_of(index));
    }
    RunTasks(Pool(), schedule_.threads, Blocks() * slices, [&](int64_t task, int thread) {
      const int64_t slice = task / Blocks();
      Multiply(block_of(task % Blocks()), panels_ * slice / slices, panels_ * (slice + 1) / slices,
               scratch_of(thread), nullptr);
    });
    if (has_outliers) {
      RunTasks(Pool(), schedule_.threads, Blocks(), [&](int64_t index, int thread) {
        SumDirectly(block_of(index), scratch_of(thread));
      });
    }
  }

  int64_t SourceBytes() const { return depth_stride_ * kernel_.point_size; }

  void Describe(const Block& block) const {
    const int64_t first = tiles_.Count() * block.index / schedule_.blocks;
    *block.tiles = {first, tiles_.Count() * (block.index + 1) / schedule_.blocks - first,
                    reinterpret_cast<WinogradTarget*>(block.memory + targets_),
                    reinterpret_cast<WinogradSource*>(block.memory + sources_),
                    reinterpret_cast<int64_t*>(block.memory + places_)};
    tiles_.List(*block.tiles, SourceBytes());
    std::memset(block.memory + zeros_, zero_point_, depth_ * shape_.element_size);
  }

  Destination DestinationOf(const Block& block, int64_t row, int64_t channel) const {
    return epilogue_.At(block.operands.addresses, weights_.View().scales, row,
                        block.group * shape_.group_outputs + channel);
  }

  void TransformPixels(const Block& block, int64_t first_source, int64_t end_source) const {
    kernel_.from_pixels({.data = block.data,
                         .offsets = pixel_offsets_.data(),
                         .padding = block.memory + zeros_,
                         .tiles = block.tiles->sources + first_source,
                         .count = end_source - first_source,
                         .gains = weights_.Gains(block.group),
                         .slope = slope_.value_or(1),
                         .format = &DestinationOf(block, 0, 0).integers->input},
                        {block.memory + points_ + first_source * SourceBytes(), point_stride_,
                         depth_, depth_stride_});
  }

  /// Empties the targets of the tiles that read an outlier, and returns whether there are any.
  bool LeaveOutOutliers(const Block& block) const {
    const TileBlock& tiles = *block.tiles;
    if (std::none_of(tiles.sources, tiles.sources + tiles.source_count,
                     [](const WinogradSource& source) { return source.has_outlier; })) {
      return false;
    }
    for (int64_t index = 0; index < tiles_.Segments() * tiles.tiles; ++index) {
      if (tiles.sources[tiles.places[index] / SourceBytes()].has_outlier) {
        tiles.targets[index % tiles.tiles].results = 0;
      }
    }
    return true;
  }

  /// The block's results and residuals, and then the pixels that are new in the next block. Those
  /// with gaps between them are left out.
  void ListNeeds(const Block& block, LookaheadList& ahead) const {
    const int64_t first = block.tiles->first_tile;
    const int64_t end = first + block.tiles->tiles;
    const Destination to = DestinationOf(block, 0, 0);
    const auto add_results = [&](const void* origin, int64_t stride) {
      if (origin != nullptr && stride == shape_.group_outputs) {
        tiles_.ForEachRow(first, end, [&](int64_t image, int64_t row, int64_t left, int64_t right) {
          const int64_t pixel = shape_.FirstPixel(image, row);
          ahead.Add(origin, (pixel + left) * stride * kSumSize,
                    (pixel + right) * stride * kSumSize);
        });
      }
    };
    add_results(to.residual == block.data || to.residual == to.output ? nullptr : to.residual,
                to.residual_stride);
    add_results(to.output, to.output_stride);
    if (shape_.strides.pixel != depth_) {
      return;
    }
    const auto last_tap = [](const SlidingAxis& axis, int64_t result) {
      return std::clamp<int64_t>(result - axis.padding + (axis.kernel - 1) * axis.dilation, 0,
                                 axis.input);
    };
    tiles_.ForEachRow(
        end, std::min(end + block.tiles->tiles, tiles_.Count()),
        [&](int64_t image, int64_t row, int64_t left, int64_t right) {
          const int64_t at = shape_.PlaneOffset(image, shape_.z.kernel - 1).value_or(0) +
                             last_tap(shape_.y, row) * shape_.strides.row;
          ahead.Add(block.data,
                    (at + (left > 0 ? last_tap(shape_.x, left) : 0) * depth_) * kSumSize,
                    (at + last_tap(shape_.x, right) * depth_) * kSumSize);
        });
  }

  /// Gives the results of some panels, as much of a strip at a time as they fill.
  void Multiply(const Block& block, int64_t first_panel, int64_t end_panel, std::byte* scratch,
                Lookahead* lookahead) const {
    const Destination to = DestinationOf(block, 0, 0);
    const int64_t end = std::min(shape_.group_outputs, end_panel * gemm_.panel_columns);
    for (int64_t first = first_panel * gemm_.panel_columns; first < end;) {
      const int64_t channels =
          std::min(end - first, schedule_.sum_columns - first % schedule_.sum_columns);
      MultiplyPoints(block, {first, channels}, scratch, lookahead);
      kernel_.to_results(
          {scratch + sums_, sum_stride_, channels, sum_columns_},
          {&to, first, result_offsets_.data(), block.tiles->targets, block.tiles->tiles});
      first += channels;
    }
  }

  /// The weights of the first point, from a channel that starts a panel.
  const std::byte* WeightsOf(const Block& block, int64_t channel) const {
    return weights_.Strip(block.group, channel / kernel_.strip_columns) +
           channel % kernel_.strip_columns / gemm_.panel_columns *
               gemm_.packed_bytes(gemm_.panel_columns, tiles_.Segments() * depth_);
  }

  void MultiplyPoints(const Block& block, const Panel& columns, std::byte* scratch,
                      Lookahead* lookahead) const {
    auto** rows = reinterpret_cast<const void**>(scratch + rows_);
    GemmBlock product{.pointers = rows,
                      .rows = block.tiles->tiles,
                      .segments = tiles_.Segments(),
                      .segment_depth = depth_,
                      .weights = WeightsOf(block, columns.first_channel),
                      .end_column = RoundUp<int64_t>(columns.channels, gemm_.panel_columns / 2),
                      .destination = {nullptr, sum_columns_},
                      .scratch = scratch,
                      .lookahead = lookahead};
    const size_t point_bytes = weights_.PointBytes(columns.first_channel / kernel_.strip_columns);
    for (int64_t point = 0; point < tiles_.Points(); ++point, product.weights += point_bytes) {
      PointAtPlaces(block.memory + points_ + point * point_stride_ * kernel_.point_size,
                    block.tiles->places, product.segments * product.rows, rows);
      product.destination.output = scratch + sums_ + point * sum_stride_ * kSumSize;
      RunGemm(gemm_, product);
    }
  }

  /// Gives the results of the tiles that `Multiply` left, a panel at a time.
  void SumDirectly(const Block& block, std::byte* scratch) const {
    for (int64_t first = 0; first < shape_.group_outputs; first += gemm_.panel_columns) {
      kernel_.to_taps(WeightsOf(block, first), weights_.PointBytes(first / kernel_.strip_columns),
                      tiles_.Segments() * depth_, block.memory + points_);
      const Panel panel{first,
                        std::min<int64_t>(gemm_.panel_columns, shape_.group_outputs - first)};
      CountWork(tiles_.Points() * tiles_.Segments() * depth_ * 4);
      for (int64_t index = 0; index < block.tiles->tiles;) {
        const int64_t count = OutliersFrom(*block.tiles, index);
        if (count > 0) {
          SumTiles(block, panel, block.tiles->first_tile + index, count, scratch);
        }
        index += std::max<int64_t>(count, 1);
      }
    }
  }

  /// How many tiles from `index` on were left, and have results that are evenly spaced in a row.
  int64_t OutliersFrom(const TileBlock& block, int64_t index) const {
    const TiledAxis& x = tiles_.X();
    const int64_t in_line = x.phases > 1 ? 1 : x.count - (block.first_tile + index) % x.count;
    const int64_t most = std::min({in_line, direct_tiles_, block.tiles - index});
    int64_t count = 0;
    while (count < most && block.targets[index + count].results == 0) {
      ++count;
    }
    return count;
  }

  /// One product for each row of results of some tiles that lie side by side.
  void SumTiles(const Block& block, const Panel& panel, int64_t first_tile, int64_t tiles,
                std::byte* scratch) const {
    const TiledAxis& y = tiles_.Y();
    const TiledAxis& x = tiles_.X();
    const int64_t line = first_tile / x.count;
    const int64_t column = x.FirstResult(first_tile % x.count);
    const int64_t count = (tiles - 1) * x.side + x.Results(first_tile % x.count + tiles - 1);
    const int64_t taps = tiles_.SegmentTaps() * tiles_.Segments();
    auto** pointers = reinterpret_cast<const void**>(scratch + rows_);
    for (int64_t index = 0; index < y.Results(line % y.count) && count > 0; ++index) {
      const int64_t row = y.FirstResult(line % y.count) + index * y.axis.dilation;
      PointAtTaps(block, line / y.count, row, column, count, pointers);
      if (slope_) {
        Leak({pointers, static_cast<size_t>(taps * count)}, scratch + sums_);
      }
      Destination to = DestinationOf(block, shape_.FirstPixel(line / y.count, row) + column,
                                     panel.first_channel);
      to.output_stride *= x.axis.dilation;
      to.residual_stride *= x.axis.dilation;
      RunGemm(gemm_, {pointers, count, taps, depth_, block.memory + points_, 0, panel.channels, to,
                      scratch});
    }
  }

  /// For `count` results, a dilation apart, in the order in which `to_taps` gives the weights.
  void PointAtTaps(const Block& block, int64_t image, int64_t row, int64_t column, int64_t count,
                   const void** pointers) const {
    for (int64_t index = 0; index < tiles_.SegmentTaps() * tiles_.Segments(); ++index) {
      const WinogradTiles::Tap tap =
          tiles_.KernelTap(index % tiles_.Segments(), index / tiles_.Segments());
      const int64_t y = row - shape_.y.padding + tap.row * shape_.y.dilation;
      const std::optional<int64_t> plane = shape_.PlaneOffset(image, tap.plane);
      const int64_t width =
          tap.row >= 0 && plane && y >= 0 && y < shape_.y.input ? shape_.x.input : 0;
      const int64_t first = plane.value_or(0) + y * shape_.strides.row;
      for (int64_t result = 0; result < count; ++result) {
        const int64_t x = column - shape_.x.padding + (tap.column + result) * shape_.x.dilation;
        *pointers++ = x >= 0 && x < width
                          ? block.data + (first + x * shape_.strides.pixel) * shape_.element_size
                          : block.memory + zeros_;
      }
    }
  }

  /// Points at copies of the pixels that have passed through the `LeakyRelu`.
  void Leak(std::span<const void*> pixels, std::byte* copies) const {
    const Activation leak{Activation::Kind::Unary, {}, {ops::UnaryFunction::LeakyRelu, *slope_}};
    for (const void*& pixel : pixels) {
      Kernels().activate(leak, {1, depth_, {pixel, 0, false}, {}, copies, 0});
      pixel = std::exchange(copies, copies + depth_ * sizeof(float));
    }
  }

  const WinogradKernel& kernel_;
  WinogradTiles tiles_;
  const ConvolutionGeometry& shape_;
  const GemmKernel& gemm_;
  WinogradTiles::Offsets pixel_offsets_;
  WinogradTiles::Offsets result_offsets_;
  int64_t depth_;
  /// Whole vectors.
  int64_t depth_stride_;
  int64_t panels_;
  int zero_point_;
  std::optional<float> slope_;
  /// The most that one product of a direct sum takes.
  int64_t direct_tiles_;
  Epilogue epilogue_;
  WinogradWeights weights_;
  WinogradSchedule schedule_;
  bool looks_ahead_ = false;

  /// A block's memory starts with its `TileBlock`. Its points are [points][sources][depth].
  ThreadParts block_parts_;
  size_t zeros_ = 0;
  size_t targets_ = 0;
  size_t sources_ = 0;
  size_t places_ = 0;
  size_t points_ = 0;
  int64_t point_stride_ = 0;
  /// A thread's memory starts with the GEMM's. Its sums are [points][tiles][columns].
  ThreadParts thread_parts_;
  size_t rows_ = 0;
  size_t sums_ = 0;
  int64_t sum_stride_ = 0;
  int64_t sum_columns_ = 0;
};

}  // namespace

std::unique_ptr<Routine> MakeWinograd(const Request& request, WinogradMethod method,
                                      std::optional<float> slope) {
  auto routine = std::make_unique<WinogradConvolution>(request, method, slope);
  return routine->SuitsWeights() ? std::move(routine) : nullptr;
}

}  // namespace tenon::cpu
