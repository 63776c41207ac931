// A row of the input is interpolated along its width when a row of the result first needs it, into
// a ring of a few such rows. So nothing but the input and the result leaves the cache, and rows
// that a reduction skips are never read.
#include "cpu/rows/image_resize.h"

#include <algorithm>
#include <optional>

#include "cpu/encodings.h"
#include "cpu/parallel.h"
#include "cpu/rows/element_taps.h"
#include "ops/axes.h"
#include "ops/resize_taps.h"
#include "tenon/backend/quantized.h"

namespace tenon::cpu {
namespace {

/// An image as [images, rows, columns, channels], with a stride from pixel to pixel.
struct ResizedImage {
  ResizedImage(const Layout& layout, int row_axis)
      : rows(layout.info.shape[row_axis]),
        columns(layout.info.shape[row_axis + 1]),
        channels(SplitAtAxis(layout.info.shape, row_axis + 1).inner),
        pixel_stride(IsDense(layout.info.shape, layout.strides) ? channels : *layout.PixelStride()),
        row_bytes(columns * pixel_stride * layout.ElementSize()) {}

  int64_t RowElements() const { return columns * channels; }
  bool HasGaps() const { return pixel_stride != channels; }

  int64_t rows;
  int64_t columns;
  int64_t channels;
  int64_t pixel_stride;
  int64_t row_bytes;
};

/// The taps of an axis as `Blend` takes them.
struct FloatTaps {
  explicit FloatTaps(const ResizeTaps& taps)
      : count(taps.count),
        indices(taps.indices.begin(), taps.indices.end()),
        weights(taps.weights.begin(), taps.weights.end()) {}

  int64_t count;
  BudgetedVector<int64_t> indices;
  BudgetedVector<float> weights;
};

class ImageResize final : public Routine {
 public:
  ImageResize(const Request& request, int row_axis, const ResizeTaps& down,
              const ResizeTaps& across)
      : Routine(IsFloat32(request.inputs[0].info) ? "resize_f32" : "resize_q8", request),
        is_float_(IsFloat32(request.inputs[0].info)),
        format_(FormatOf(request.inputs[0].info)),
        narrowing_(NarrowingTo(request.outputs[0].info)),
        ratio_(quantized::Ratio(request.inputs[0].info.quantization.Scale(),
                                request.outputs[0].info.quantization.Scale())),
        images_(DimensionProduct(request.inputs[0].info.shape, 0, row_axis)),
        from_(request.inputs[0], row_axis),
        to_(request.outputs[0], row_axis),
        down_(down),
        across_(across),
        places_(down_.indices),
        threads_(ThreadsFor(Pool(), CyclesOfRow() * static_cast<double>(images_ * to_.rows))) {
    if (ElementTaps::Suits(Kernels(), from_.columns, to_.columns, to_.channels)) {
      elements_.emplace(Kernels(), across, from_.columns, to_.channels, true);
    }
    for (int64_t row = 0; row < to_.rows; ++row) {
      const auto [first, last] = std::ranges::minmax(SourcesOf(row));
      ring_rows_ = std::max(ring_rows_, last - first + 1);
    }
    for (int64_t& place : places_) {
      place %= ring_rows_;
    }
    ScratchLayout each;
    each.Reserve(ring_rows_ * to_.RowElements() * sizeof(float));
    held_ = each.Reserve(ring_rows_ * sizeof(int64_t));
    loaded_ = each.Reserve(Loads() ? from_.RowElements() * sizeof(float) : 0);
    parts_ = Scratch().ReserveForEach(threads_, each.Bytes());
  }

  void Run(const Addresses& addresses) const override {
    RunThreadRanges(Pool(), threads_, images_ * to_.rows, CyclesOfRow(),
                    [&](int64_t begin, int64_t end, int thread) {
                      RunRows(addresses, begin, end, parts_.Of(addresses.scratch, thread));
                    });
  }

 private:
  /// Whether a row of the input must first be made dense floats.
  bool Loads() const { return !is_float_ || from_.HasGaps(); }

  double CyclesOfRow() const {
    const double growth = static_cast<double>(to_.rows) / static_cast<double>(from_.rows);
    const double new_rows = std::min(1 / growth, static_cast<double>(down_.count));
    return 50 + static_cast<double>(to_.RowElements()) *
                    (static_cast<double>(down_.count) + new_rows * across_.count) / 8;
  }

  std::span<const int64_t> SourcesOf(int64_t row) const {
    return std::span(down_.indices).subspan(row * down_.count, down_.count);
  }

  /// How many of `most` rows of the result, from this one on, have its sources.
  int64_t RowsAlike(int64_t row, int64_t most) const {
    int64_t end = row + 1;
    while (end < std::min(to_.rows, row + most) &&
           std::ranges::equal(SourcesOf(end), SourcesOf(row))) {
      ++end;
    }
    return end - row;
  }

  void BlendAcross(const std::byte* row, float* loaded, float* output) const {
    const auto* input = reinterpret_cast<const float*>(row);
    if (Loads()) {
      const int64_t length = from_.HasGaps() ? from_.channels : from_.RowElements();
      const Rows rows{from_.RowElements() / length,
                      length,
                      {row, from_.pixel_stride, false},
                      {},
                      loaded,
                      length};
      is_float_ ? Kernels().activate({}, rows) : Kernels().dequantize(format_, 1, rows);
      input = loaded;
    }
    if (elements_) {
      return Kernels().blend_elements(elements_->Get(), input, output);
    }
    Kernels().blend({input, to_.columns, across_.count, across_.indices.data(),
                     across_.weights.data(), 1, to_.channels, output, to_.channels, 0, nullptr, 1});
  }

  void RunRows(const Addresses& addresses, int64_t begin, int64_t end, std::byte* scratch) const {
    auto* ring = reinterpret_cast<float*>(scratch);
    // The row of the input, counted through all images, that each place of the ring holds.
    const std::span held(reinterpret_cast<int64_t*>(scratch + held_), ring_rows_);
    std::ranges::fill(held, -1);
    const int64_t length = to_.HasGaps() ? to_.channels : to_.RowElements();
    Blend blend{ring,
                1,
                down_.count,
                nullptr,
                nullptr,
                to_.RowElements() / length,
                length,
                nullptr,
                to_.columns * to_.pixel_stride,
                to_.pixel_stride,
                is_float_ ? nullptr : &narrowing_,
                ratio_};
    for (int64_t index = begin; index < end; index += blend.positions) {
      blend.positions = RowsAlike(index % to_.rows, end - index);
      const int64_t first_tap = index % to_.rows * down_.count;
      for (int64_t tap = first_tap; tap < first_tap + down_.count; ++tap) {
        const int64_t source = index / to_.rows * from_.rows + down_.indices[tap];
        if (std::exchange(held[places_[tap]], source) != source) {
          CountWork(from_.RowElements() / 4);
          BlendAcross(addresses.inputs[0] + source * from_.row_bytes,
                      reinterpret_cast<float*>(scratch + loaded_),
                      ring + places_[tap] * to_.RowElements());
        }
      }
      blend.indices = &places_[first_tap];
      blend.weights = &down_.weights[first_tap];
      blend.output = addresses.outputs[0] + index * to_.row_bytes;
      Kernels().blend(blend);
    }
  }

  bool is_float_;
  ByteFormat format_;
  Narrowing narrowing_;
  float ratio_;
  int64_t images_;
  ResizedImage from_;
  ResizedImage to_;
  FloatTaps down_;
  FloatTaps across_;
  std::optional<ElementTaps> elements_;
  /// In the ring, for each of `down_`'s indices.
  BudgetedVector<int64_t> places_;
  int64_t ring_rows_ = 1;
  int threads_;
  /// In a thread's scratch, which starts with the ring.
  size_t held_ = 0;
  size_t loaded_ = 0;
  ThreadParts parts_;
};

}  // namespace

std::unique_ptr<Routine> PlanImageResize(const Request& request, const ResizeGeometry& geometry) {
  // A longer row is too much for one thread's scratch, and too long for a run to wait for.
  constexpr int64_t kMostRowElements = 1 << 19;
  const int rank = geometry.shape.Rank();
  AxisSet resized;
  int row_axis = 0;
  for (int axis = rank - 1; axis >= 0; --axis) {
    resized[axis] = !geometry.axes[axis].IsUnchanged();
    row_axis = resized[axis] ? axis : row_axis;
  }
  const auto suits = [&](const Layout& layout) {
    const Shape& shape = layout.info.shape;
    return shape.ElementCount() > 0 &&
           DimensionProduct(shape, row_axis + 1, rank) <= kMostRowElements &&
           (IsDense(shape, layout.strides) || (row_axis + 3 == rank && layout.PixelStride()));
  };
  if (resized != AxisSet(3U << row_axis) || row_axis + 1 == rank || !suits(request.inputs[0]) ||
      !suits(request.outputs[0])) {
    return nullptr;
  }
  const auto& resize = request.layer.Op().As<ops::Resize>();
  return std::make_unique<ImageResize>(request, row_axis,
                                       BudgetedTaps(resize, geometry.axes[row_axis]),
                                       BudgetedTaps(resize, geometry.axes[row_axis + 1]));
}

}  // namespace tenon::cpu
