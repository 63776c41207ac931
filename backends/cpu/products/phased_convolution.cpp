// Transposed convolutions, and the convolutions that are not over a plane.
//
// The outputs of a transposed convolution that lie a stride apart meet the same taps. Each such
// phase is a plain convolution with a part of the kernel, so no zero is multiplied, and each output
// is written once, through the usual epilogue. A forward convolution is a single phase.
//
// Near an edge, the taps that reach no pixel read zeros. A NaN or an infinity among the weights
// would make NaN of those, so such weights stay unpacked, and take `RunPresentTaps`.
#include <cstring>
#include <numeric>

#include "base/memory_budget.h"
#include "base/strided_copy.h"
#include "cpu/depthwise/windows.h"
#include "cpu/encodings.h"
#include "cpu/parallel.h"
#include "cpu/partition.h"
#include "cpu/products/epilogue.h"
#include "cpu/products/gemm_pieces.h"
#include "cpu/products/gemm_schedule.h"
#include "cpu/products/phases.h"
#include "cpu/products/planar_convolutions.h"
#include "cpu/products/product_kernels.h"
#include "cpu/routines.h"
#include "ops/axes.h"

namespace tenon::cpu {
namespace {

/// Some of a phase's outputs: the same pixels of each of some lines.
struct Patch {
  int64_t first_line;
  int64_t lines;
  int64_t first_pixel;
  int64_t pixels;
};

class PhasedConvolution final : public Routine {
 public:
  explicit PhasedConvolution(const Request& request)
      : Routine(IsFloat32(request.inputs[0].info) ? "phased_f32" : "phased_q8", request),
        phases_(request),
        strides_(request.inputs[0].AsImage()),
        images_(request.inputs[0].info.shape[0]),
        padding_bytes_((phases_.is_channelwise ? phases_.columns : phases_.SegmentDepth()) *
                       phases_.element_size),
        padding_byte_(request.inputs[0].info.quantization.ZeroPoint()),
        epilogue_(request, phases_.products * phases_.columns),
        weights_(request, phases_.WeightFormat(request), Scratch()) {
    ChooseBlocks(request);
    thread_parts_ = Scratch().ReserveForEach(threads_, LayOutThread());
  }

  void Run(const Addresses& addresses) const override {
    const PackedWeights::View weights = weights_.Get(Pool(), addresses);
    // The phases of a block follow one another, while its inputs are in the cache.
    const int64_t phases = std::ssize(phases_.all);
    const int64_t blocks = bands_ * pieces_;
    RunTasks(
        Pool(), threads_, phases_.products * slices_.parts * blocks * phases,
        [&](int64_t task, int thread) {
          const Phase& phase = phases_.all[task % phases];
          const Patch patch = PatchOf(phase, task / phases % blocks);
          const int64_t part = task / phases / blocks;
          const int64_t product = part / slices_.parts;
          if (patch.lines > 0 && patch.pixels > 0 && phases_.IsPacked(weights.Matrix(product))) {
            RunBlock(addresses, weights, phase, patch, product, part % slices_.parts,
                     thread_parts_.Of(addresses.scratch, thread));
          }
        });
    for (int64_t product = 0; product < phases_.products; ++product) {
      if (!phases_.IsPacked(weights.Matrix(product))) {
        RunPresentTaps(addresses, product, weights.Matrix(product));
      }
    }
  }

 private:
  int64_t LinesOf(const Phase& phase) const { return images_ * phase.z->count * phase.y->count; }

  /// A block is a piece of one line, or several whole lines if they are too short to hide the time
  /// that the weights take to arrive.
  void ChooseBlocks(const Request& request) {
    constexpr int64_t kLeastRows = 48;
    constexpr int64_t kMostRows = 192;
    int64_t lines = 1;
    int64_t pixels = 1;
    double products = 0;
    for (const Phase& phase : phases_.all) {
      lines = std::max(lines, LinesOf(phase));
      pixels = std::max(pixels, phase.x->count);
      products +=
          static_cast<double>(LinesOf(phase) * phase.x->count) *
          static_cast<double>(phase.Segments() * phases_.SegmentDepth() * (phases_.columns + 8));
    }
    threads_ = ThreadsFor(
        Pool(), products * static_cast<double>(phases_.products) / ThisMachine().rates.floats);
    const auto cut = [&](int64_t rows) {
      pieces_ = DivideRoundingUp(pixels, rows);
      bands_ =
          pixels >= std::min(rows, kLeastRows) ? lines : DivideRoundingUp(lines, rows / pixels);
      band_lines_ = DivideRoundingUp(lines, bands_);
      block_rows_ = band_lines_ * DivideRoundingUp(pixels, pieces_);
      return static_cast<int64_t>(LayOutThread());
    };
    int64_t bytes = cut(std::clamp(
        ThisMachine().BlockBytes() / (2 * phases_.most_segments * phases_.SegmentDepth()),
        kLeastRows, kMostRows));
    const int64_t room = ScratchForThreads(
        request, bytes, phases_.products * static_cast<int64_t>(phases_.packed_bytes));
    while (bytes * threads_ > room && block_rows_ > phases_.kernel.tile_rows) {
      bytes = cut(std::max<int64_t>(block_rows_ * 3 / 4, phases_.kernel.tile_rows));
    }
    threads_ = static_cast<int>(std::min<int64_t>(threads_, room / bytes));
    // A slice of the columns fetches its block's pixels again.
    slices_ =
        PartitionWork(
            phases_.products * bands_ * pieces_ * std::ssize(phases_.all), {.size = 1},
            {.size = phases_.columns, .unit = phases_.kernel.panel_columns, .overhead = kFetchCost},
            SharesFor(Pool(), threads_))
            .columns;
  }

  /// Returns the bytes of a thread's scratch.
  size_t LayOutThread() {
    ScratchLayout thread;
    thread.Reserve(
        phases_.kernel.scratch_bytes(block_rows_, phases_.most_segments * phases_.SegmentDepth()));
    pointers_ = thread.Reserve(block_rows_ * phases_.most_segments * sizeof(void*));
    padding_ = thread.Reserve(padding_bytes_);
    staged_ =
        thread.Reserve(band_lines_ > 1 ? block_rows_ * phases_.columns * phases_.element_size : 0);
    return thread.Bytes();
  }

  Patch PatchOf(const Phase& phase, int64_t block) const {
    const int64_t first_line = block / pieces_ * band_lines_;
    const int64_t first_pixel = phase.x->count * (block % pieces_) / pieces_;
    return {first_line, std::min(band_lines_, LinesOf(phase) - first_line), first_pixel,
            phase.x->count * (block % pieces_ + 1) / pieces_ - first_pixel};
  }

  /// Cuts each phase wherever the taps that reach the data change, and packs only those. It is
  /// slow, takes one thread, and allocates.
  void RunPresentTaps(const Addresses& addresses, int64_t product, const std::byte* weights) const {
    BudgetedVector<std::byte> gathered(phases_.GatheredBytes());
    BudgetedVector<std::byte> packed(phases_.packed_bytes);
    const auto for_each_part = [&](int axis, const auto& work) {
      for (const AxisPhase& phase : phases_.by_axis[axis]) {
        for (int64_t first = 0; first < phase.count;) {
          const AxisPhase part = PresentTapsFrom(phase, first, phases_.axes[axis].input);
          work(part);
          first += part.count;
        }
      }
    };
    for_each_part(0, [&](const AxisPhase& z) {
      for_each_part(1, [&](const AxisPhase& y) {
        for_each_part(2, [&](const AxisPhase& x) {
          const Phase phase = phases_.Join(z, y, x, 0);
          phases_.Pack(phase, {weights, phases_.columns, phases_.Depth(), phases_.Depth(), 1},
                       gathered.data(), packed.data());
          RunLines(addresses, {packed.data(), 0, nullptr}, phase, product);
        });
      });
    });
  }

  void RunLines(const Addresses& addresses, const PackedWeights::View& weights, const Phase& phase,
                int64_t product) const {
    for (int64_t line = 0; line < LinesOf(phase); ++line) {
      for (int64_t first = 0; first < phase.x->count; first += block_rows_) {
        const Patch patch{line, 1, first, std::min(block_rows_, phase.x->count - first)};
        for (int64_t slice = 0; slice < slices_.parts; ++slice) {
          RunBlock(addresses, weights, phase, patch, product, slice,
                   thread_parts_.Of(addresses.scratch, 0));
        }
      }
    }
  }

  /// The number, among all the output's pixels, of the patch's first on one of its lines.
  int64_t OutputPixel(const Phase& phase, const Patch& patch, int64_t index) const {
    const int64_t line = patch.first_line + index;
    const int64_t image = line / phase.y->count / phase.z->count;
    const int64_t plane = phase.z->first + line / phase.y->count % phase.z->count * phase.z->step;
    const int64_t row = phase.y->first + line % phase.y->count * phase.y->step;
    return ((image * phases_.axes[0].output + plane) * phases_.axes[1].output + row) *
               phases_.axes[2].output +
           phase.x->first + patch.first_pixel * phase.x->step;
  }

  void RunBlock(const Addresses& addresses, const PackedWeights::View& weights, const Phase& phase,
                const Patch& patch, int64_t product, int64_t slice, std::byte* scratch) const {
    auto* pointers = reinterpret_cast<const void**>(scratch + pointers_);
    std::memset(scratch + padding_, padding_byte_, padding_bytes_);
    PointAtTaps(addresses.inputs[0] + product * phases_.inputs * phases_.element_size, phase, patch,
                scratch + padding_, pointers);
    const auto line_of = [&](int64_t index) {
      Destination to = epilogue_.At(addresses, weights.scales, OutputPixel(phase, patch, index),
                                    product * phases_.columns);
      to.output_stride *= phase.x->step;
      to.residual_stride *= phase.x->step;
      return to;
    };
    GemmBlock block{.pointers = pointers,
                    .rows = patch.lines * patch.pixels,
                    .segments = phase.Segments(),
                    .segment_depth = phases_.SegmentDepth(),
                    .weights = weights.Matrix(product) + phase.weights,
                    .first_column = slices_.Begin(slice),
                    .end_column = slices_.End(slice),
                    .destination = line_of(0),
                    .scratch = scratch};
    if (patch.lines == 1 || phases_.all.size() == 1) {
      return RunGemm(phases_.kernel, block);
    }
    // A kernel writes evenly spaced rows, which these are not, so they pass through scratch.
    std::byte* staged = scratch + staged_;
    const int64_t line_bytes = patch.pixels * phases_.columns * phases_.element_size;
    for (int64_t line = 0; line < patch.lines && block.destination.residual != nullptr; ++line) {
      const Destination from = line_of(line);
      CopyPixels(block, patch, from.residual, from.residual_stride, staged + line * line_bytes,
                 phases_.columns);
    }
    block.destination.output = staged;
    block.destination.residual = block.destination.residual != nullptr ? staged : nullptr;
    block.destination.output_stride = block.destination.residual_stride = phases_.columns;
    RunGemm(phases_.kernel, block);
    for (int64_t line = 0; line < patch.lines; ++line) {
      const Destination to = line_of(line);
      CopyPixels(block, patch, staged + line * line_bytes, phases_.columns, to.output,
                 to.output_stride);
    }
  }

  /// The block's columns of one line.
  void CopyPixels(const GemmBlock& block, const Patch& patch, const void* source,
                  int64_t source_stride, void* target, int64_t target_stride) const {
    const int64_t first = block.first_column * phases_.element_size;
    CopyStrided({patch.pixels, block.end_column - block.first_column}, phases_.element_size,
                static_cast<const std::byte*>(source) + first, {source_stride, 1},
                static_cast<std::byte*>(target) + first, {target_stride, 1});
  }

  void PointAtTaps(const std::byte* input, const Phase& phase, const Patch& patch,
                   const std::byte* padding, const void** pointers) const {
    const int64_t rows = patch.lines * patch.pixels;
    if (phase.taps == 0) {
      std::fill_n(pointers, rows, padding);
      return;
    }
    for (int64_t index = 0; index < patch.lines; ++index) {
      const int64_t line = patch.first_line + index;
      const int64_t image = line / phase.y->count / phase.z->count;
      const void** segment = pointers + index * patch.pixels;
      for (const AxisPhase::Tap& z : phase.z->taps) {
        const int64_t plane =
            line / phase.y->count % phase.z->count * phase.z->source_step + z.offset;
        for (const AxisPhase::Tap& y : phase.y->taps) {
          const int64_t row = line % phase.y->count * phase.y->source_step + y.offset;
          const bool is_inside = plane >= 0 && plane < phases_.axes[0].input && row >= 0 &&
                                 row < phases_.axes[1].input;
          const int64_t first =
              is_inside ? image * strides_.image + plane * strides_.plane + row * strides_.row : 0;
          for (const AxisPhase::Tap& x : phase.x->taps) {
            PointAlongRow(input + first * phases_.element_size,
                          is_inside ? phases_.axes[2].input : 0,
                          patch.first_pixel * phase.x->source_step + x.offset, phase.x->source_step,
                          padding, {segment, static_cast<size_t>(patch.pixels)});
            segment += rows;
          }
        }
      }
    }
  }

  void PointAlongRow(const std::byte* row, int64_t width, int64_t column, int64_t step,
                     const std::byte* padding, std::span<const void*> pointers) const {
    const int64_t pixel_bytes = strides_.pixel * phases_.element_size;
    for (const void*& pointer : pointers) {
      pointer = column >= 0 && column < width ? row + column * pixel_bytes : padding;
      column += step;
    }
  }

  Phases phases_;
  ImageStrides strides_;
  int64_t images_;
  size_t padding_bytes_;
  /// Every byte of the real number zero.
  int padding_byte_;
  Epilogue epilogue_;
  PackedWeights weights_;

  /// A phase is cut into bands of lines, pieces of a line, and slices of the columns.
  int threads_ = 1;
  int64_t bands_ = 1;
  int64_t band_lines_ = 1;
  int64_t pieces_ = 1;
  int64_t block_rows_ = 1;
  Cut slices_{};

  ThreadParts thread_parts_;
  /// Within a thread's scratch, which starts with the kernel's.
  size_t pointers_ = 0;
  size_t padding_ = 0;
  size_t staged_ = 0;
};

Support SupportsPhased(const Layer& layer) {
  const auto* transposed = layer.Op().If<ops::TransposedConvolution>();
  const ops::Window& window =
      transposed != nullptr ? transposed->window : layer.Op().As<ops::Convolution>().window;
  if (Support support = SupportWindow(window); !support.supported) {
    return support;
  }
  if (transposed != nullptr &&
      std::reduce(window.strides.begin(), window.strides.end(), 1.0,
                  [](double a, double b) { return a * b; }) > kMostPhases) {
    return Support::No(Format("the product of its strides is above {}", kMostPhases));
  }
  const Shape& weights = layer.Input(1)->Info().shape;
  return SupportFloatsOrBytes(
      layer, weights.HasRank() ? DimensionProduct(weights, 1, weights.Rank()) : Shape::kUnknown);
}

std::unique_ptr<Routine> PlanPhased(const Request& request) {
  std::unique_ptr<Routine> thin = PlanThinUpsampling(request);
  return thin != nullptr ? std::move(thin) : Plan<PhasedConvolution>(request);
}

}  // namespace

const Implementation kPhasedConvolution{.supports = SupportsPhased,
                                        .plan = PlanPhased,
                                        .accepts = AcceptsImages,
                                        .packs_weights = true};

}  // namespace tenon::cpu
