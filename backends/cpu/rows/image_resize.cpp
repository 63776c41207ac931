// A row of the input is interpolated along its width when a row of the result first needs it, into
// a ring of a few such rows. So nothing but the input and the result leaves the cache, and rows
// that a reduction skips are never read.
#include "cpu/rows/image_resize.h"

#include <algorithm>
#include <cmath>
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
struct BlendTaps {
  explicit BlendTaps(const ResizeTaps& taps)
      : count(taps.count),
        indices(taps.indices.begin(), taps.indices.end()),
        weights(taps.weights.begin(), taps.weights.end()) {}

  /// Whether there are two taps, whose weights are whole multiples of 2^-`bits` and add up to 1.
  bool AreWhole(int bits) const {
    bool are_whole = count == 2;
    for (size_t tap = 0; are_whole && tap < weights.size(); tap += 2) {
      const float steps = weights[tap] * static_cast<float>(1 << bits);
      are_whole = steps == std::rint(steps) && steps >= 0 && weights[tap] <= 1 &&
                  weights[tap + 1] == 1 - weights[tap];
    }
    return are_whole;
  }

  void MakeWhole(int bits) {
    for (const float weight : weights) {
      whole_weights.push_back(static_cast<uint16_t>(weight * static_cast<float>(1 << bits)));
    }
  }

  const uint16_t* WholeFrom(int64_t tap) const {
    return whole_weights.empty() ? nullptr : &whole_weights[tap];
  }

  int64_t count;
  BudgetedVector<int64_t> indices;
  BudgetedVector<float> weights;
  BudgetedVector<uint16_t> whole_weights;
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
    if (!is_float_ &&
        request.inputs[0].info.GetEncoding() == request.outputs[0].info.GetEncoding()) {
      TryWholeWeights();
    }
    if (!IsWhole() && ElementTaps::Suits(Kernels(), from_.columns, to_.columns, to_.channels)) {
      elements_.emplace(Kernels(), across, from_.columns, to_.channels, true);
    }
    for (int64_t row = 0; row < to_.rows; ++row) {
      const auto [first, last] = std::ranges::minmax(SourcesOf(row));
      ring_rows_ = std::max(ring_rows_, last - first + 1);
    }
    for (int64_t& place : places_) {
      place %= ring_rows_;
    }
    down_starts_ = places_;
    if (IsWhole()) {
      for (int64_t& start : down_starts_) {
        start *= RingRowBytes() / NumberSize();
      }
      for (int64_t& start : across_.indices) {
        start *= to_.channels;
      }
    }
    ScratchLayout each;
    each.Reserve(ring_rows_ * RingRowBytes());
    held_ = each.Reserve(ring_rows_ * sizeof(int64_t));
    loaded_ = each.Reserve(Loads() ? from_.RowElements() * NumberSize() + Blend::kOverrun : 0);
    parts_ = Scratch().ReserveForEach(threads_, each.Bytes());
  }

  void Run(const Addresses& addresses) const override {
    RunThreadRanges(Pool(), threads_, images_ * to_.rows, CyclesOfRow(),
                    [&](int64_t begin, int64_t end, int thread) {
                      RunRows(addresses, begin, end, parts_.Of(addresses.scratch, thread));
                    });
  }

 private:
  /// Pixels of fewer channels are quicker in floats, several to a vector.
  void TryWholeWeights() {
    constexpr int kBits = 8;
    constexpr int64_t kLeastChannels = 3;
    for (int bits = 0; bits <= kBits && !IsWhole() && to_.channels >= kLeastChannels; ++bits) {
      if (across_.AreWhole(bits) && down_.AreWhole(kBits - bits)) {
        across_.MakeWhole(bits);
        down_.MakeWhole(kBits - bits);
      }
    }
  }

  /// Whether the sums are int16, and not floats.
  bool IsWhole() const { return !down_.whole_weights.empty(); }
  int64_t NumberSize() const { return IsWhole() ? sizeof(int16_t) : sizeof(float); }
  int64_t RingRowBytes() const {
    const int64_t bytes = to_.RowElements() * NumberSize();
    return IsWhole() ? RoundUp<int64_t>(bytes + Blend::kOverrun, 64) : bytes;
  }

  /// Whether a row of the input must first be made dense numbers.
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

  void BlendAcross(const std::byte* row, void* loaded, void* output) const {
    const void* input = row;
    if (Loads()) {
      const int64_t length = from_.HasGaps() ? from_.channels : from_.RowElements();
      const Rows rows{from_.RowElements() / length,
                      length,
                      {row, from_.pixel_stride, false},
                      {},
                      loaded,
                      length};
      is_float_   ? Kernels().activate({}, rows)
      : IsWhole() ? Kernels().center(format_, rows)
                  : Kernels().dequantize(format_, 1, rows);
      input = loaded;
    }
    if (elements_) {
      return Kernels().blend_elements(elements_->Get(), static_cast<const float*>(input),
                                      static_cast<float*>(output));
    }
    Kernels().blend({input, to_.columns, across_.count, across_.indices.data(),
                     across_.weights.data(), 1, to_.channels, output, to_.channels, 0, nullptr, 1,
                     across_.WholeFrom(0)});
  }

  void RunRows(const Addresses& addresses, int64_t begin, int64_t end, std::byte* scratch) const {
    // The row of the input, counted through all images, that each place of the ring holds.
    const std::span held(reinterpret_cast<int64_t*>(scratch + held_), ring_rows_);
    std::ranges::fill(held, -1);
    const int64_t length = to_.HasGaps() ? to_.channels : to_.RowElements();
    Blend blend{scratch,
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
          BlendAcross(addresses.inputs[0] + source * from_.row_bytes, scratch + loaded_,
                      scratch + places_[tap] * RingRowBytes());
        }
      }
      blend.indices = &down_starts_[first_tap];
      blend.whole_weights = down_.WholeFrom(first_tap);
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
  BlendTaps down_;
  BlendTaps across_;
  std::optional<ElementTaps> elements_;
  /// In the ring, for each of `down_`'s indices.
  BudgetedVector<int64_t> places_;
  /// The same, as `Blend` counts.
  BudgetedVector<int64_t> down_starts_;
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
