// A convolution as a GEMM whose rows are output pixels. It reads each tap where it lies in the
// image, through pointers that are worked out for one block at a time.
#include <cstring>

#include "base/memory_budget.h"
#include "cpu/products/convolution_strips.h"
#include "cpu/products/pixel_gemm.h"
#include "cpu/products/planar_convolutions.h"
#include "cpu/products/product_kernels.h"
#include "cpu/products/window_convolution.h"

namespace tenon::cpu {
namespace {

bool ReadsPadding(const SlidingAxis& axis) {
  return axis.padding > 0 ||
         (axis.output - 1) * axis.stride + (axis.kernel - 1) * axis.dilation >= axis.input;
}

/// Evenly spaced pixels under a window of one are a single long row.
ConvolutionGeometry Flattened(const Request& request) {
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

/// The output pixels of a line for which one segment of the window lies wholly in the image.
struct Interior {
  int64_t begin;
  int64_t end;
};

/// For each segment of `taps` taps along the window.
BudgetedVector<Interior> FindInteriors(const SlidingAxis& x, int64_t taps) {
  const auto first_from = [&](int64_t column) {
    return std::min(x.output, DivideRoundingUp(std::max<int64_t>(column, 0), x.stride));
  };
  BudgetedVector<Interior> interiors;
  for (int64_t tap = 0; tap < x.kernel; tap += taps) {
    const int64_t lead = x.padding - tap * x.dilation;
    interiors.push_back({first_from(lead), first_from(lead + x.input - taps + 1)});
  }
  return interiors;
}

class GemmConvolution final : public PixelGemm<GemmConvolution> {
 public:
  GemmConvolution(const Request& request, const ConvolutionGeometry& shape)
      : PixelGemm(KernelsFor(request).convolution_name, request),
        shape_(shape),
        joins_groups_(JoinsGroups(request, shape)),
        products_(joins_groups_ ? 1 : shape.groups),
        columns_(shape.Channels() / products_),
        segment_taps_(JoinsTaps(shape) ? shape.x.kernel : 1),
        segment_bytes_((joins_groups_ ? columns_ : segment_taps_ * shape.group_inputs) *
                       shape.element_size),
        interiors_(FindInteriors(shape.x, segment_taps_)),
        row_shift_(shape.y.stride % shape.y.dilation == 0 ? shape.y.stride / shape.y.dilation
                                                          : shape.y.kernel),
        is_padded_(ReadsPadding(shape.y) || ReadsPadding(shape.x)),
        kernel_(joins_groups_ ? request.resources.kernels.small_groups_gemm
                              : GemmFor(request, columns_, segment_taps_ * shape.group_inputs)),
        epilogue_(request, shape.Channels()),
        weights_(request, WeightFormat(), Scratch()),
        schedule_(request, kernel_, Size(), Scratch()) {}

 private:
  friend PixelGemm;

  static bool JoinsGroups(const Request& request, const ConvolutionGeometry& shape) {
    const int64_t panel = request.resources.kernels.small_groups_gemm.panel_columns;
    const int64_t width = shape.group_inputs;
    return KernelsFor(request).gemm == &KernelTable::float_gemm && shape.groups > 1 &&
           width == shape.group_outputs && (width == 2 || width == 4 || width == panel) &&
           shape.Channels() % panel == 0;
  }

  /// With few channels, as in a first layer, a tap is too short a loop. The taps of a kernel row
  /// are then one segment, which is copied only where it meets the padding.
  static bool JoinsTaps(const ConvolutionGeometry& shape) {
    constexpr int64_t kFewChannels = 16;
    return shape.groups == 1 && shape.group_inputs <= kFewChannels && shape.x.dilation == 1 &&
           shape.strides.pixel == shape.group_inputs;
  }

  PackedWeights::Format WeightFormat() const {
    const int64_t depth = shape_.Taps() * shape_.group_inputs;
    return {.name = Format("groups in panels of {}", kernel_.panel_columns),
            .count = products_,
            .matrix = {nullptr, columns_, depth, depth, 1},
            .has_own_channels = true,
            .matrix_bytes = kernel_.packed_bytes(columns_, depth),
            .pack = kernel_.pack,
            .part_columns = kernel_.part_columns,
            .finish = kernel_.finish};
  }

  GemmSize Size() const {
    const int64_t new_pixels =
        std::min(shape_.y.kernel, shape_.y.stride) * std::min(shape_.x.kernel, shape_.x.stride);
    return {
        .count = products_,
        .rows = shape_.images * shape_.y.output * shape_.x.output,
        .columns = columns_,
        .segments = shape_.Taps() / segment_taps_,
        .segment_depth = segment_taps_ * shape_.group_inputs,
        .row_elements = new_pixels * (joins_groups_ ? columns_ : shape_.group_inputs),
        .spare_row_bytes = is_padded_ && segment_taps_ > 1 ? shape_.y.kernel * segment_bytes_ : 0,
        .spare_bytes = is_padded_ ? segment_bytes_ : 0};
  }

  /// Fills a segment with the real number zero.
  void FillWithPadding(std::byte* segment) const {
    if (shape_.element_size == sizeof(uint16_t)) {
      std::fill_n(reinterpret_cast<uint16_t*>(segment), segment_bytes_ / sizeof(uint16_t),
                  epilogue_.DataZeroPoint());
    } else {
      std::memset(segment, epilogue_.DataZeroPoint(), segment_bytes_);
    }
  }

  /// The spare memory starts with a segment of padding, and goes on with the patched segments.
  void PointAtInputs(const SourceRows& source, const GemmTask& task, const GemmBlock& block) const {
    const int64_t rows = block.rows;
    const SlidingAxis y = shape_.y;
    const SlidingAxis x = shape_.x;
    std::byte* patches = task.spare;
    if (is_padded_) {
      FillWithPadding(task.spare);
      patches += segment_bytes_;
    }
    const int64_t shifted = row_shift_ * std::ssize(interiors_) * rows - x.output;
    auto [image, line, first_pixel] = shape_.Locate(task.first_row);
    for (int64_t done = 0, known = 0; done < rows; first_pixel = 0) {
      const int64_t count = std::min(rows - done, x.output - first_pixel);
      const void** pointers = task.pointers + done;
      for (int64_t tap_row = 0; tap_row < y.kernel; ++tap_row) {
        const int64_t row = line * y.stride - y.padding + tap_row * y.dilation;
        if (tap_row < known) {
          for (size_t segment = 0; segment < interiors_.size(); ++segment, pointers += rows) {
            std::copy_n(pointers + shifted, count, pointers);
          }
        } else if (row < 0 || row >= y.input) {
          for (size_t segment = 0; segment < interiors_.size(); ++segment, pointers += rows) {
            std::fill_n(pointers, count, task.spare);
          }
        } else {
          const int64_t place = row < source.ring_rows ? row : row % source.ring_rows;
          PointAlongRow(source.data + image * source.image_bytes +
                            place * shape_.strides.row * shape_.element_size,
                        first_pixel, count, rows, task.spare, pointers, patches);
        }
      }
      done += count;
      known = first_pixel == 0 ? y.kernel - row_shift_ : 0;
      if (++line == y.output && done < rows) {
        line = known = 0;
        ++image;
      }
    }
  }

  /// Points `count` pixels at each segment of one row of the window, and moves `pointers` past
  /// them.
  void PointAlongRow(const std::byte* row, int64_t first_pixel, int64_t count, int64_t rows,
                     const std::byte* padding, const void**& pointers, std::byte*& patches) const {
    const int64_t pixel_bytes = shape_.strides.pixel * shape_.element_size;
    const int64_t stride = shape_.x.stride;
    int64_t column = first_pixel * stride - shape_.x.padding;
    for (const Interior& interior : interiors_) {
      const int64_t begin = std::clamp<int64_t>(interior.begin - first_pixel, 0, count);
      const int64_t end = std::clamp(interior.end - first_pixel, begin, count);
      for (int64_t pixel = 0; pixel < begin; ++pixel) {
        pointers[pixel] = AtEdge(row, column + pixel * stride, padding, patches);
      }
      if (begin < end) {
        PointEvenly(row + (column + begin * stride) * pixel_bytes,
                    end - begin > 1 ? stride * pixel_bytes : 0, end - begin, pointers + begin);
      }
      for (int64_t pixel = end; pixel < count; ++pixel) {
        pointers[pixel] = AtEdge(row, column + pixel * stride, padding, patches);
      }
      pointers += rows;
      column += segment_taps_ * shape_.x.dilation;
    }
  }

  /// The segment from `column` on, which is padding in whole or in part.
  const std::byte* AtEdge(const std::byte* row, int64_t column, const std::byte* padding,
                          std::byte*& patches) const {
    if (column <= -segment_taps_ || column >= shape_.x.input) {
      return padding;
    }
    const int64_t pixel_bytes = shape_.strides.pixel * shape_.element_size;
    const int64_t first = std::max<int64_t>(column, 0);
    FillWithPadding(patches);
    std::memcpy(patches + (first - column) * pixel_bytes, row + first * pixel_bytes,
                (std::min(column + segment_taps_, shape_.x.input) - first) * pixel_bytes);
    return std::exchange(patches, patches + segment_bytes_);
  }

  ConvolutionGeometry shape_;
  /// Whether one product takes all the groups.
  bool joins_groups_;
  int64_t products_;
  int64_t columns_;
  int64_t segment_taps_;
  size_t segment_bytes_;
  BudgetedVector<Interior> interiors_;
  /// A row of the window is often this much later a row of the window on the line before.
  int64_t row_shift_;
  bool is_padded_;
  const GemmKernel& kernel_;
  Epilogue epilogue_;
  PackedWeights weights_;
  GemmSchedule schedule_;
};

}  // namespace

std::unique_ptr<Routine> PlanGemmConvolution(const Request& request) {
  const ConvolutionGeometry shape = Flattened(request);
  return SuitsWindowKernel(request, shape) ? PlanWindowConvolution(request, shape)
                                           : std::make_unique<GemmConvolution>(request, shape);
}

std::unique_ptr<StripRoutine> PlanGemmStrips(const Request& request, const StripPlace& place) {
  return SuitsWindowKernel(request, ConvolutionGeometry(request))
             ? PlanWindowStrips(request, place)
             : std::make_unique<StripsOf<GemmConvolution>>(request, place);
}

}  // namespace tenon::cpu
