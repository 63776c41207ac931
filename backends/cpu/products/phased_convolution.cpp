// Transposed convolutions, and the convolutions that are not over a plane.
//
// The outputs of a transposed convolution that lie a stride apart meet the same taps. Each such
// phase is a plain convolution with a part of the kernel, so no zero is multiplied, and each output
// is written once, through the usual epilogue. A forward convolution is a single phase.
//
// Near an edge, the taps that reach no pixel read zeros. A NaN or an infinity among the weights
// would make NaN of those, so such weights stay unpacked, and take `RunPresentTaps`.
#include <cmath>
#include <cstring>
#include <numeric>

#include "base/memory_budget.h"
#include "base/strided_copy.h"
#include "cpu/depthwise/windows.h"
#include "cpu/encodings.h"
#include "cpu/parallel.h"
#include "cpu/partition.h"
#include "cpu/products/axis_phases.h"
#include "cpu/products/epilogue.h"
#include "cpu/products/gemm_pieces.h"
#include "cpu/products/gemm_schedule.h"
#include "cpu/products/packed_weights.h"
#include "cpu/products/planar_convolutions.h"
#include "cpu/products/product_kernels.h"
#include "cpu/routines.h"
#include "ops/axes.h"

namespace tenon::cpu {
namespace {

struct Phase {
  const AxisPhase* z;
  const AxisPhase* y;
  const AxisPhase* x;
  int64_t taps;
  /// Where its weights start among those of a group.
  size_t weights;

  /// A phase without taps still needs its bias, so it multiplies one segment of zeros.
  int64_t Segments() const { return std::max<int64_t>(taps, 1); }
};

/// Some of a phase's outputs: the same pixels of each of some lines.
struct Patch {
  int64_t first_line;
  int64_t lines;
  int64_t first_pixel;
  int64_t pixels;
};

WindowGeometry GeometryOf(const Request& request) {
  const Operator& op = request.layer.Op();
  const Shape& data = request.inputs[0].info.shape;
  const Shape& weights = request.inputs[1].info.shape;
  if (const auto* forward = op.If<ops::Convolution>()) {
    return ResolveWindow(*forward, data, weights);
  }
  WindowGeometry geometry = ResolveWindow(op.As<ops::TransposedConvolution>(), data, weights);
  // A single pixel, as at the start of a generator, is never stepped over. With the kernel's size
  // as its stride, each phase has just the tap that reaches it.
  const Shape& declared = request.layer.Input(0)->Info().shape;
  for (int axis = 0; axis < geometry.rank && declared.HasRank(); ++axis) {
    WindowAxis& own = geometry.axes[axis];
    if (declared[axis + 1] == 1 && own.dilation == 1) {
      own.stride = std::max(own.stride, own.kernel);
    }
  }
  return geometry;
}

int64_t GroupsOf(const Operator& op) {
  return op.Is<ops::Convolution>() ? op.As<ops::Convolution>().groups
                                   : op.As<ops::TransposedConvolution>().groups;
}

/// Whether each output channel reads the input channel of the same number, and no other.
bool IsChannelwise(const Request& request) {
  const int64_t groups = GroupsOf(request.layer.Op());
  return groups > 1 && request.inputs[1].Channels() == 1 &&
         request.inputs[1].info.shape[0] == groups;
}

const GemmKernel& KernelFor(const Request& request) {
  const KernelTable& kernels = request.resources.kernels;
  const bool is_float = IsFloat32(request.inputs[0].info);
  if (IsChannelwise(request)) {
    return is_float ? kernels.float_channelwise : kernels.integer_channelwise;
  }
  return GemmFor(request, request.inputs[1].info.shape[0] / GroupsOf(request.layer.Op()),
                 request.inputs[1].Channels());
}

class PhasedConvolution final : public Routine {
 public:
  explicit PhasedConvolution(const Request& request)
      : Routine(IsFloat32(request.inputs[0].info) ? "phased_f32" : "phased_q8", request),
        kernel_(KernelFor(request)),
        axes_(ToVolume(GeometryOf(request))),
        strides_(request.inputs[0].AsImage()),
        images_(request.inputs[0].info.shape[0]),
        products_(IsChannelwise(request) ? 1 : GroupsOf(request.layer.Op())),
        columns_(request.inputs[1].info.shape[0] / products_),
        inputs_(request.inputs[1].Channels()),
        element_size_(request.inputs[0].ElementSize()),
        padding_bytes_((IsChannelwise(request) ? columns_ : SegmentDepth()) * element_size_),
        padding_byte_(request.inputs[0].info.quantization.ZeroPoint()),
        epilogue_(request, products_ * columns_) {
    const bool is_transposed = request.layer.Op().Is<ops::TransposedConvolution>();
    needs_finite_weights_ = is_transposed && IsFloat32(request.inputs[1].info);
    std::ranges::transform(axes_, axis_phases_.begin(),
                           is_transposed ? TransposedPhases : ForwardPhases);
    ListPhases();
    weights_.emplace(request, WeightFormat(request, is_transposed), Scratch());
    ChooseBlocks(request);
    thread_parts_ = Scratch().ReserveForEach(threads_, LayOutThread());
  }

  void Run(const Addresses& addresses) const override {
    const PackedWeights::View weights = weights_->Get(Pool(), addresses);
    // The phases of a block follow one another, while its inputs are in the cache.
    const int64_t phases = std::ssize(phases_);
    const int64_t blocks = bands_ * pieces_;
    RunTasks(Pool(), threads_, products_ * slices_.parts * blocks * phases,
             [&](int64_t task, int thread) {
               const Phase& phase = phases_[task % phases];
               const Patch patch = PatchOf(phase, task / phases % blocks);
               const int64_t part = task / phases / blocks;
               const int64_t product = part / slices_.parts;
               if (patch.lines > 0 && patch.pixels > 0 && IsPacked(weights.Matrix(product))) {
                 RunBlock(addresses, weights, phase, patch, product, part % slices_.parts,
                          thread_parts_.Of(addresses.scratch, thread));
               }
             });
    for (int64_t product = 0; product < products_; ++product) {
      if (!IsPacked(weights.Matrix(product))) {
        RunPresentTaps(addresses, product, weights.Matrix(product));
      }
    }
  }

 private:
  /// A matrix's phases are followed by a byte that tells whether they are packed.
  static constexpr size_t kVerdictBytes = 64;

  bool IsPacked(const std::byte* matrix) const { return matrix[packed_bytes_] != std::byte{0}; }
  int64_t Depth() const { return axes_[0].kernel * axes_[1].kernel * axes_[2].kernel * inputs_; }
  size_t GatheredBytes() const {
    return columns_ * most_segments_ * SegmentDepth() * element_size_;
  }
  int64_t TapsOf(const AxisPhase& z, const AxisPhase& y, const AxisPhase& x) const {
    return inputs_ > 0 ? std::ssize(z.taps) * std::ssize(y.taps) * std::ssize(x.taps) : 0;
  }
  int64_t SegmentDepth() const { return std::max<int64_t>(inputs_, 1); }
  int64_t LinesOf(const Phase& phase) const { return images_ * phase.z->count * phase.y->count; }

  void ListPhases() {
    for (const AxisPhase& z : axis_phases_[0]) {
      for (const AxisPhase& y : axis_phases_[1]) {
        for (const AxisPhase& x : axis_phases_[2]) {
          const Phase& phase =
              phases_.emplace_back(Phase{&z, &y, &x, TapsOf(z, y, x), packed_bytes_});
          packed_bytes_ = CheckedAdd(
              packed_bytes_,
              RoundUp<size_t>(kernel_.packed_bytes(columns_, phase.Segments() * SegmentDepth()),
                              64));
          most_segments_ = std::max(most_segments_, phase.Segments());
        }
      }
    }
  }

  /// A phase's taps are gathered before they are packed. Weights that are packed in each run have
  /// room for that at their end, so that packing them allocates nothing.
  PackedWeights::Format WeightFormat(const Request& request, bool is_transposed) const {
    const bool is_constant = request.layer.Input(1)->GetConstant() != nullptr;
    std::string name = IsChannelwise(request) ? "channelwise phases" : "phases";
    for (const WindowAxis& axis : axes_) {
      name += is_transposed ? Format(" {}/{}", axis.dilation, axis.stride) : "";
    }
    return {.name = name,
            .count = products_,
            .matrix = {nullptr, columns_, Depth(), Depth(), 1},
            .has_own_channels = true,
            .matrix_bytes = packed_bytes_ + kVerdictBytes + (is_constant ? 0 : GatheredBytes()),
            .pack = [=, this](const WeightMatrix& weights, std::byte* packed) {
              BudgetedVector<std::byte> gathered(is_constant ? GatheredBytes() : 0);
              PackPhases(weights,
                         is_constant ? gathered.data() : packed + packed_bytes_ + kVerdictBytes,
                         packed);
            }};
  }

  void PackPhases(const WeightMatrix& weights, std::byte* gathered, std::byte* packed) const {
    FloatRange range{};
    if (needs_finite_weights_) {
      Kernels().find_ranges({1, columns_ * Depth(), {weights.data, 0, false}, {}, &range, 1});
    }
    const bool may_pack = std::isfinite(range.lowest) && std::isfinite(range.highest);
    packed[packed_bytes_] = static_cast<std::byte>(may_pack);
    if (!may_pack) {
      std::memcpy(packed, weights.data, columns_ * Depth() * sizeof(float));
      return;
    }
    for (const Phase& phase : phases_) {
      Pack(phase, weights, gathered, packed);
    }
  }

  void Pack(const Phase& phase, const WeightMatrix& weights, std::byte* gathered,
            std::byte* packed) const {
    const int64_t bytes = inputs_ * element_size_;
    std::byte* target = gathered;
    if (phase.taps == 0) {
      std::memset(target, 0, columns_ * SegmentDepth() * element_size_);
    }
    for (int64_t column = 0; column < columns_ && phase.taps > 0; ++column) {
      for (const AxisPhase::Tap& z : phase.z->taps) {
        for (const AxisPhase::Tap& y : phase.y->taps) {
          const int64_t row = (column * axes_[0].kernel + z.index) * axes_[1].kernel + y.index;
          for (const AxisPhase::Tap& x : phase.x->taps) {
            const int64_t tap = row * axes_[2].kernel + x.index;
            target = std::copy_n(static_cast<const std::byte*>(weights.data) + tap * bytes, bytes,
                                 target);
          }
        }
      }
    }
    const int64_t depth = phase.Segments() * SegmentDepth();
    PackAtOnce(kernel_, {gathered, columns_, depth, depth, 1, weights.formats},
               packed + phase.weights);
  }

  /// A block is a piece of one line, or several whole lines if they are too short to hide the time
  /// that the weights take to arrive.
  void ChooseBlocks(const Request& request) {
    constexpr int64_t kLeastRows = 48;
    constexpr int64_t kMostRows = 192;
    int64_t lines = 1;
    int64_t pixels = 1;
    double products = 0;
    for (const Phase& phase : phases_) {
      lines = std::max(lines, LinesOf(phase));
      pixels = std::max(pixels, phase.x->count);
      products += static_cast<double>(LinesOf(phase) * phase.x->count) *
                  static_cast<double>(phase.Segments() * SegmentDepth() * (columns_ + 8));
    }
    threads_ =
        ThreadsFor(Pool(), products * static_cast<double>(products_) / ThisMachine().rates.floats);
    const auto cut = [&](int64_t rows) {
      pieces_ = DivideRoundingUp(pixels, rows);
      bands_ =
          pixels >= std::min(rows, kLeastRows) ? lines : DivideRoundingUp(lines, rows / pixels);
      band_lines_ = DivideRoundingUp(lines, bands_);
      block_rows_ = band_lines_ * DivideRoundingUp(pixels, pieces_);
      return static_cast<int64_t>(LayOutThread());
    };
    int64_t bytes = cut(std::clamp(
        ThisMachine().BlockBytes() / (2 * most_segments_ * SegmentDepth()), kLeastRows, kMostRows));
    const int64_t room =
        ScratchForThreads(request, bytes, products_ * static_cast<int64_t>(packed_bytes_));
    while (bytes * threads_ > room && block_rows_ > kernel_.tile_rows) {
      bytes = cut(std::max<int64_t>(block_rows_ * 3 / 4, kernel_.tile_rows));
    }
    threads_ = static_cast<int>(std::min<int64_t>(threads_, room / bytes));
    // A slice of the columns fetches its block's pixels again.
    slices_ =
        PartitionWork(products_ * bands_ * pieces_ * std::ssize(phases_), {.size = 1},
                      {.size = columns_, .unit = kernel_.panel_columns, .overhead = kFetchCost},
                      SharesFor(Pool(), threads_))
            .columns;
  }

  /// Returns the bytes of a thread's scratch.
  size_t LayOutThread() {
    ScratchLayout thread;
    thread.Reserve(kernel_.scratch_bytes(block_rows_, most_segments_ * SegmentDepth()));
    pointers_ = thread.Reserve(block_rows_ * most_segments_ * sizeof(void*));
    padding_ = thread.Reserve(padding_bytes_);
    staged_ = thread.Reserve(band_lines_ > 1 ? block_rows_ * columns_ * element_size_ : 0);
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
    BudgetedVector<std::byte> gathered(GatheredBytes());
    BudgetedVector<std::byte> packed(packed_bytes_);
    const auto for_each_part = [&](int axis, const auto& work) {
      for (const AxisPhase& phase : axis_phases_[axis]) {
        for (int64_t first = 0; first < phase.count;) {
          const AxisPhase part = PresentTapsFrom(phase, first, axes_[axis].input);
          work(part);
          first += part.count;
        }
      }
    };
    for_each_part(0, [&](const AxisPhase& z) {
      for_each_part(1, [&](const AxisPhase& y) {
        for_each_part(2, [&](const AxisPhase& x) {
          const Phase phase{&z, &y, &x, TapsOf(z, y, x), 0};
          Pack(phase, {weights, columns_, Depth(), Depth(), 1}, gathered.data(), packed.data());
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
    return ((image * axes_[0].output + plane) * axes_[1].output + row) * axes_[2].output +
           phase.x->first + patch.first_pixel * phase.x->step;
  }

  void RunBlock(const Addresses& addresses, const PackedWeights::View& weights, const Phase& phase,
                const Patch& patch, int64_t product, int64_t slice, std::byte* scratch) const {
    auto* pointers = reinterpret_cast<const void**>(scratch + pointers_);
    std::memset(scratch + padding_, padding_byte_, padding_bytes_);
    PointAtTaps(addresses.inputs[0] + product * inputs_ * element_size_, phase, patch,
                scratch + padding_, pointers);
    const auto line_of = [&](int64_t index) {
      Destination to = epilogue_.At(addresses, weights.scales, OutputPixel(phase, patch, index),
                                    product * columns_);
      to.output_stride *= phase.x->step;
      to.residual_stride *= phase.x->step;
      return to;
    };
    GemmBlock block{.pointers = pointers,
                    .rows = patch.lines * patch.pixels,
                    .segments = phase.Segments(),
                    .segment_depth = SegmentDepth(),
                    .weights = weights.Matrix(product) + phase.weights,
                    .first_column = slices_.Begin(slice),
                    .end_column = slices_.End(slice),
                    .destination = line_of(0),
                    .scratch = scratch};
    if (patch.lines == 1 || phases_.size() == 1) {
      return RunGemm(kernel_, block);
    }
    // A kernel writes evenly spaced rows, which these are not, so they pass through scratch.
    std::byte* staged = scratch + staged_;
    const int64_t line_bytes = patch.pixels * columns_ * element_size_;
    for (int64_t line = 0; line < patch.lines && block.destination.residual != nullptr; ++line) {
      const Destination from = line_of(line);
      CopyPixels(block, patch, from.residual, from.residual_stride, staged + line * line_bytes,
                 columns_);
    }
    block.destination.output = staged;
    block.destination.residual = block.destination.residual != nullptr ? staged : nullptr;
    block.destination.output_stride = block.destination.residual_stride = columns_;
    RunGemm(kernel_, block);
    for (int64_t line = 0; line < patch.lines; ++line) {
      const Destination to = line_of(line);
      CopyPixels(block, patch, staged + line * line_bytes, columns_, to.output, to.output_stride);
    }
  }

  /// The block's columns of one line.
  void CopyPixels(const GemmBlock& block, const Patch& patch, const void* source,
                  int64_t source_stride, void* target, int64_t target_stride) const {
    const int64_t first = block.first_column * element_size_;
    CopyStrided({patch.pixels, block.end_column - block.first_column}, element_size_,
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
          const bool is_inside =
              plane >= 0 && plane < axes_[0].input && row >= 0 && row < axes_[1].input;
          const int64_t first =
              is_inside ? image * strides_.image + plane * strides_.plane + row * strides_.row : 0;
          for (const AxisPhase::Tap& x : phase.x->taps) {
            PointAlongRow(input + first * element_size_, is_inside ? axes_[2].input : 0,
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
    const int64_t pixel_bytes = strides_.pixel * element_size_;
    for (const void*& pointer : pointers) {
      pointer = column >= 0 && column < width ? row + column * pixel_bytes : padding;
      column += step;
    }
  }

  const GemmKernel& kernel_;
  std::array<WindowAxis, 3> axes_;
  ImageStrides strides_;
  int64_t images_;
  /// The groups, or one if the kernel is channelwise.
  int64_t products_;
  int64_t columns_;
  /// Weights in one tap of one column.
  int64_t inputs_;
  int64_t element_size_;
  size_t padding_bytes_;
  /// Every byte of the real number zero.
  int padding_byte_;
  Epilogue epilogue_;
  bool needs_finite_weights_ = false;

  std::array<BudgetedVector<AxisPhase>, 3> axis_phases_;
  BudgetedVector<Phase> phases_;
  int64_t most_segments_ = 1;
  size_t packed_bytes_ = 0;
  std::optional<PackedWeights> weights_;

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
  // Each phase has weights of its own, even one without taps.
  constexpr double kMostPhases = 1 << 16;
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
