// An 8-bit convolution without im2col. The pixels under a block of windows are staged once: given
// the kernel's sign, and their padding. Every window then has its taps at the same offsets. The
// planes under the windows of a volume are staged one after another.
#include "cpu/products/window_convolution.h"

#include <cstring>

#include "cpu/encodings.h"
#include "cpu/products/convolution_strips.h"
#include "cpu/products/pixel_gemm.h"
#include "cpu/products/planar_convolutions.h"
#include "cpu/products/product_kernels.h"

namespace tenon::cpu {
namespace {

/// How the windows lie once they are staged.
struct WindowStaging {
  explicit WindowStaging(const ConvolutionGeometry& shape)
      : column_step(shape.x.kernel == 1 ? shape.x.stride : 1),
        stride(shape.x.stride / column_step),
        extent(Extent(shape.x)),
        segment_taps(shape.x.dilation == 1 ? shape.x.kernel : 1),
        segments(shape.Taps() / segment_taps),
        segment_depth(RoundUp<int64_t>(segment_taps * shape.group_inputs, 4)),
        shares_rows(
            shape.y.dilation == 1 && shape.y.stride < shape.y.kernel && shape.y.output > 1 &&
            shape.x.output <= kLongestSharedLine &&
            (shape.y.stride == 1 || shape.x.input * shape.group_inputs <= kLongestStridedBytes)) {}

  /// The staged columns under `count` windows of a line.
  int64_t Span(int64_t count) const { return (count - 1) * stride + extent; }
  int64_t Depth() const { return segments * segment_depth; }

  /// A block holds too few longer lines to gain by sharing rows.
  static constexpr int64_t kLongestSharedLine = 160;
  /// Strided lines share few rows, which does not repay room for whole ones in every thread.
  static constexpr int64_t kLongestStridedBytes = 4096;

  /// In the image. A window of one column skips the pixels that it never reads.
  int64_t column_step;
  /// Of the windows, in staged columns.
  int64_t stride;
  int64_t extent;
  int64_t segment_taps;
  int64_t segments;
  /// A segment runs on to a whole quad, with weights of zero.
  int64_t segment_depth;
  /// Whether whole lines are staged one below the other. Otherwise the parts of lines that a block
  /// has lie side by side, each with all its rows.
  bool shares_rows;
};

/// A block's pixels on one line, or on successive lines of one image.
struct PixelRun {
  int64_t image;
  int64_t line;
  int64_t first_pixel;
  int64_t count;
};

class WindowConvolution final : public PixelGemm<WindowConvolution> {
 public:
  WindowConvolution(const Request& request, const ConvolutionGeometry& shape)
      : PixelGemm(KernelsFor(request).convolution_name, request),
        shape_(shape),
        staging_(shape),
        is_staged_(NeedsStaging(request.inputs[0].info.type)),
        kernel_(KernelInBlocks()),
        epilogue_(request, shape.Channels()),
        weights_(request, WeightFormat(), Scratch()),
        schedule_(request, kernel_, Size(), Scratch()) {}

 private:
  friend PixelGemm;

  struct Staged {
    /// Between the rows of a window, and in all.
    int64_t row_bytes;
    int64_t bytes;
  };

  /// What one tap along `z` reads.
  struct Plane {
    const SourceRows& source;
    int64_t tap;
  };

  /// Unsigned pixels under a window of one are ready as they are, if they are whole quads.
  bool NeedsStaging(DataType data) const {
    const auto stays_inside = [](const SlidingAxis& axis) {
      return axis.kernel == 1 && axis.padding == 0 && (axis.output - 1) * axis.stride < axis.input;
    };
    return data != DataType::UInt8 || shape_.IsVolume() || !stays_inside(shape_.y) ||
           !stays_inside(shape_.x) || staging_.segment_depth != shape_.group_inputs;
  }

  /// Rows that cost little are dealt out several tiles at a time, which makes for longer blocks.
  GemmKernel KernelInBlocks() const {
    constexpr int64_t kFewWeights = 16 * 1024;
    constexpr int64_t kFewChannels = 64;
    constexpr int kTilesTogether = 4;
    GemmKernel kernel = Kernels().integer_windows.gemm;
    if (staging_.Depth() * shape_.group_outputs <= kFewWeights &&
        shape_.group_inputs <= kFewChannels) {
      kernel.tile_rows *= kTilesTogether;
    }
    return kernel;
  }

  PackedWeights::Format WeightFormat() const {
    const int64_t depth = shape_.Taps() * shape_.group_inputs;
    PackedWeights::Format format{
        .name = Format("groups in panels of {}", kernel_.part_columns),
        .count = shape_.groups,
        .matrix = {nullptr, shape_.group_outputs, depth, depth, 1},
        .has_own_channels = true,
        .matrix_bytes = kernel_.packed_bytes(shape_.group_outputs, staging_.Depth()),
        .pack = kernel_.pack,
        .part_columns = kernel_.part_columns,
        .finish = kernel_.finish};
    if (depth != staging_.Depth()) {
      format.name = Format("{} segments of whole quads", staging_.segments);
      format.pack = [this](const WeightMatrix& matrix, std::byte* packed) {
        PackSegments(matrix, packed);
      };
      format.part_columns = 0;
      format.finish = nullptr;
    }
    return format;
  }

  /// The kernel fills the last quad of each part with zero points.
  void PackSegments(WeightMatrix matrix, std::byte* packed) const {
    matrix.depth /= staging_.segments;
    matrix.whole_depth = staging_.Depth();
    for (; matrix.first_depth < matrix.whole_depth; matrix.first_depth += staging_.segment_depth) {
      kernel_.pack(matrix, packed);
      matrix.data = static_cast<const std::byte*>(matrix.data) + matrix.depth;
    }
    matrix.first_depth = 0;
    matrix.depth = matrix.whole_depth;
    if (kernel_.finish != nullptr) {
      kernel_.finish(matrix, packed);
    }
  }

  int64_t SharedRowBytes() const {
    return RoundUp<int64_t>(staging_.Span(shape_.x.output) * shape_.group_inputs, 4);
  }

  /// A block meets up to two lines, and two images, more than its rows would fill.
  GemmSize Size() const {
    const SlidingAxis& y = shape_.y;
    const int64_t width = shape_.x.output;
    const int64_t column_bytes = y.kernel * shape_.group_inputs;
    int64_t line_bytes = column_bytes * staging_.Span(width);
    int64_t more_bytes = 2 * column_bytes * staging_.extent + y.kernel * kRowSlack;
    if (staging_.shares_rows) {
      line_bytes = SharedRowBytes() * y.stride +
                   DivideRoundingUp(SharedRowBytes() * (y.kernel - y.stride), y.output);
      more_bytes = 2 * y.kernel * SharedRowBytes() + kRowSlack;
    }
    const int64_t copy_size = Kernels().integer_windows.copy_size;
    const int64_t room = is_staged_ ? (1 + copy_size) * shape_.z.kernel : 0;
    const int64_t row_bytes = DivideRoundingUp(line_bytes, width);
    return {.count = shape_.groups,
            .rows = shape_.images * y.output * width,
            .columns = shape_.group_outputs,
            .segment_depth = staging_.Depth(),
            .row_elements = row_bytes,
            .spare_row_bytes = static_cast<size_t>(room * row_bytes),
            .spare_bytes = static_cast<size_t>(room * more_bytes +
                                               (copy_size > 0 ? WindowKernel::kCopySlack : 0))};
  }

  void PointAtInputs(const SourceRows& source, const GemmTask& task, GemmBlock& block) const {
    const auto stage = [&](int64_t plane, std::byte* target) {
      const Plane from{source, plane};
      return staging_.shares_rows ? StageLines(from, task, block.rows, target)
                                  : StageSideBySide(from, task, block.rows, target);
    };
    const Staged staged =
        is_staged_ ? stage(0, task.spare) : PointAtImage(source, task, block.rows);
    block.segments = staging_.segments;
    block.segment_depth = staging_.segment_depth;
    block.staged = {is_staged_ ? reinterpret_cast<uint8_t*>(task.spare) : nullptr,
                    staged.bytes,
                    static_cast<int32_t>(shape_.group_inputs),
                    static_cast<int32_t>(staging_.segment_taps == 1 ? shape_.x.kernel : 1),
                    static_cast<int32_t>(shape_.x.dilation * shape_.group_inputs),
                    static_cast<int32_t>(staged.row_bytes)};
    if (shape_.z.kernel > 1) {
      for (int64_t plane = 1; plane < shape_.z.kernel; ++plane) {
        stage(plane, task.spare + plane * staged.bytes);
      }
      block.staged.bytes *= shape_.z.kernel;
      block.staged.across = static_cast<int32_t>(shape_.y.kernel);
      block.staged.step = static_cast<int32_t>(staged.row_bytes);
      block.staged.line_step = static_cast<int32_t>(staged.bytes);
    }
  }

  /// Calls `visit(run, pointers)` for the block's pixels on each line, or in each image.
  template <class Visit>
  void ForEachPixelRun(const GemmTask& task, int64_t rows, bool joins_lines,
                       const Visit& visit) const {
    const int64_t width = shape_.x.output;
    const int64_t height = shape_.y.output;
    const PixelPlace first = shape_.Locate(task.first_row);
    PixelRun run{first.image, first.line, first.pixel, 0};
    for (int64_t done = 0; done < rows; done += run.count, run.first_pixel = 0) {
      if (run.line == height) {
        run.line = 0;
        ++run.image;
      }
      const int64_t lines = joins_lines ? height - run.line : 1;
      run.count = std::min(rows - done, lines * width - run.first_pixel);
      visit(run, task.pointers + done);
      run.line += lines;
    }
  }

  // These three fill in the pointers, which are those of the first plane.

  Staged PointAtImage(const SourceRows& source, const GemmTask& task, int64_t rows) const {
    const int64_t step = shape_.x.stride * shape_.strides.pixel;
    ForEachPixelRun(task, rows, false, [&](const PixelRun& run, const void** pointers) {
      const int64_t place = PlaceInRing(source, run.line * shape_.y.stride);
      PointEvenly(source.data + run.image * source.image_bytes + place * shape_.strides.row +
                      run.first_pixel * step,
                  step, run.count, pointers);
    });
    return {};
  }

  Staged StageLines(const Plane& plane, const GemmTask& task, int64_t rows,
                    std::byte* const start) const {
    const SlidingAxis& y = shape_.y;
    const int64_t width = shape_.x.output;
    const int64_t row_bytes = SharedRowBytes();
    const int64_t step = staging_.stride * shape_.group_inputs;
    std::byte* target = start;
    ForEachPixelRun(task, rows, true, [&](const PixelRun& run, const void** pointers) {
      int64_t top = 0;
      for (int64_t left = run.count, first = run.first_pixel; left > 0; top += y.stride) {
        const int64_t count = std::min(left, width - first);
        PointEvenly(task.spare + (target - start) + top * row_bytes + first * step, step, count,
                    pointers);
        pointers += count;
        left -= count;
        first = 0;
      }
      const int64_t height = top - y.stride + y.kernel;
      Stage(plane, {run.image, run.line, 0, width}, height, target, row_bytes);
      target += height * row_bytes;
    });
    return {row_bytes, target - start};
  }

  Staged StageSideBySide(const Plane& plane, const GemmTask& task, int64_t rows,
                         std::byte* const start) const {
    const int64_t channels = shape_.group_inputs;
    int64_t row_bytes = 0;
    if (shape_.y.kernel > 1) {
      ForEachPixelRun(task, rows, false, [&](const PixelRun& run, const void** /*to*/) {
        row_bytes += staging_.Span(run.count) * channels;
      });
      row_bytes = RoundUp<int64_t>(row_bytes, 4) + WindowKernel::kOverrun;
    }
    std::byte* target = start;
    ForEachPixelRun(task, rows, false, [&](const PixelRun& run, const void** pointers) {
      PointEvenly(task.spare + (target - start), staging_.stride * channels, run.count, pointers);
      Stage(plane, run, shape_.y.kernel, target, row_bytes);
      target += staging_.Span(run.count) * channels;
    });
    // A kernel that chooses its method by the pixels sees the gaps between the rows too.
    const int64_t used = target - start;
    for (int64_t row = 1; row < shape_.y.kernel; ++row, target += row_bytes) {
      std::memset(target, epilogue_.DataFormat().offset, row_bytes - used);
    }
    return {row_bytes, RoundUp<int64_t>(target - start, 4)};
  }

  /// Stages `height` rows, from the first of the run's windows down.
  void Stage(const Plane& plane, const PixelRun& run, int64_t height, std::byte* target,
             int64_t row_bytes) const {
    const SourceRows& source = plane.source;
    const std::optional<int64_t> image = shape_.IsVolume()
                                             ? shape_.PlaneOffset(run.image, plane.tap)
                                             : run.image * source.image_bytes;
    const SlidingAxis& y = shape_.y;
    const int64_t channels = shape_.group_inputs;
    const int64_t columns = staging_.Span(run.count);
    const int64_t left = run.first_pixel * shape_.x.stride - shape_.x.padding;
    const int64_t first = StepsBefore(-left, staging_.column_step, columns);
    const int64_t end = StepsBefore(shape_.x.input - left, staging_.column_step, columns);
    int64_t row = run.line * y.stride - y.padding;
    for (int64_t done = 0, count = 0; done < height; done += count, row += count * y.dilation) {
      StagedRows rows{.source = nullptr,
                      .rows = 1,
                      .row_stride = y.dilation * shape_.strides.row,
                      .pixels = 0,
                      .pixel_stride = staging_.column_step * shape_.strides.pixel,
                      .channels = channels,
                      .before = columns * channels,
                      .after = 0,
                      .format = epilogue_.DataFormat(),
                      .target = reinterpret_cast<uint8_t*>(target) + done * row_bytes,
                      .target_stride = row_bytes};
      if (image && row >= 0 && row < y.input && first < end) {
        const int64_t place = PlaceInRing(source, row);
        rows.source = reinterpret_cast<const uint8_t*>(source.data) + *image +
                      place * shape_.strides.row +
                      (left + first * staging_.column_step) * shape_.strides.pixel;
        rows.rows = StepsBefore(std::min(y.input - row, source.ring_rows - place), y.dilation,
                                height - done);
        rows.pixels = end - first;
        rows.before = first * channels;
        rows.after = (columns - end) * channels;
      }
      Kernels().integer_windows.stage(rows);
      count = rows.rows;
    }
  }

  /// How many of `count` multiples of `step`, from zero on, are below `limit`.
  static int64_t StepsBefore(int64_t limit, int64_t step, int64_t count) {
    return limit <= 0 ? 0 : std::min(step == 1 ? limit : DivideRoundingUp(limit, step), count);
  }

  static int64_t PlaceInRing(const SourceRows& source, int64_t row) {
    return row < source.ring_rows ? row : row % source.ring_rows;
  }

  /// Past a staged row: what the kernel may touch, and the rest of a quad.
  static constexpr int64_t kRowSlack = WindowKernel::kOverrun + 4;

  ConvolutionGeometry shape_;
  WindowStaging staging_;
  bool is_staged_;
  GemmKernel kernel_;
  Epilogue epilogue_;
  PackedWeights weights_;
  GemmSchedule schedule_;
};

}  // namespace

bool SuitsWindowKernel(const Request& request, const ConvolutionGeometry& shape) {
  const WindowKernel& kernel = request.resources.kernels.integer_windows;
  if (kernel.stage == nullptr || KernelsFor(request).gemm != &KernelTable::integer_gemm) {
    return false;
  }
  // Offsets have two levels, which a volume needs for its rows and its planes.
  if (shape.z.kernel > 1 && shape.x.dilation > 1) {
    return false;
  }
  if (kernel.needs_overlap && shape.y.kernel <= shape.y.stride &&
      shape.x.kernel <= shape.x.stride) {
    return false;
  }
  // One window is a product with a vector, unless its weights are packed in segments.
  const WindowStaging staging(shape);
  if (shape.images * shape.y.output * shape.x.output == 1 &&
      staging.Depth() == shape.Taps() * shape.group_inputs) {
    return false;
  }
  if (staging.segment_depth % kernel.granule != 0 || shape.group_outputs > kernel.most_columns) {
    return false;
  }
  // Windows or taps that lie far apart would stage more than im2col copies.
  const int64_t some_windows = std::min<int64_t>(shape.x.output, 32);
  return staging.Depth() <= WindowKernel::kMostDepth &&
         staging.Span(some_windows) <= some_windows * shape.x.kernel;
}

std::unique_ptr<Routine> PlanWindowConvolution(const Request& request,
                                               const ConvolutionGeometry& shape) {
  return std::make_unique<WindowConvolution>(request, shape);
}

std::unique_ptr<StripRoutine> PlanWindowStrips(const Request& request, const StripPlace& place) {
  return std::make_unique<StripsOf<WindowConvolution>>(request, place);
}

}  // namespace tenon::cpu
