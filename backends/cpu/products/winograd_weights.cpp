#include "cpu/products/winograd_weights.h"

#include <cstring>

namespace tenon::cpu {
namespace {

/// Turns the weights of one output channel after another into points.
class ColumnTransform {
 public:
  ColumnTransform(const WinogradKernel& kernel, const WinogradTiles& tiles)
      : kernel_(kernel),
        segment_taps_(tiles.SegmentTaps()),
        channels_(tiles.Geometry().group_inputs),
        zeros_(channels_ * tiles.Geometry().element_size) {
    for (int64_t index = 0; index < tiles.Segments() * segment_taps_; ++index) {
      const auto [plane, row, column] =
          tiles.KernelTap(index / segment_taps_, index % segment_taps_);
      offsets_.push_back(((plane * tiles.Y().axis.kernel + row) * tiles.X().axis.kernel + column) *
                         std::ssize(zeros_));
    }
  }

  /// A segment's last vector may reach into the place of the next, which comes after it.
  bool Run(const std::byte* weights, const ByteFormat* format, std::byte* points, int64_t stride,
           float* norms) const {
    bool suits = true;
    for (size_t first = 0; first < offsets_.size(); first += segment_taps_) {
      std::array<const void*, WinogradKernel::kMostPoints> taps;
      std::transform(&offsets_[first], &offsets_[first] + segment_taps_, taps.begin(),
                     [&](int64_t offset) { return offset < 0 ? zeros_.data() : weights + offset; });
      suits &= kernel_.from_weights(taps.data(), format, {points, stride, channels_}, norms);
      points += channels_ * kernel_.point_size;
    }
    return suits;
  }

 private:
  const WinogradKernel& kernel_;
  int64_t segment_taps_;
  int64_t channels_;
  BudgetedVector<std::byte> zeros_;
  /// The bytes to each tap of each segment. Negative for a tap that is zero.
  BudgetedVector<int64_t> offsets_;
};

}  // namespace

int64_t PointStride(int64_t elements, int64_t size) {
  constexpr int64_t kLineBytes = 64;
  return (DivideRoundingUp(elements * size, kLineBytes) | 1) * kLineBytes / size;
}

WinogradWeights::WinogradWeights(const Request& request, const WinogradKernel& kernel,
                                 const WinogradTiles& tiles, ScratchLayout& scratch)
    : kernel_(kernel),
      tiles_(tiles),
      shape_(tiles.Geometry()),
      depth_(tiles.Segments() * shape_.group_inputs),
      strips_(DivideRoundingUp<int64_t>(shape_.group_outputs, kernel.strip_columns)),
      packed_(request, WeightFormat(), scratch),
      view_(packed_.Get(request.resources.pool, {})) {
  ChooseGains();
}

bool WinogradWeights::SuitMethod() const {
  for (int64_t group = 0; group < shape_.groups; ++group) {
    if (std::memchr(view_.Matrix(group) + VerdictOffset(0), 0, strips_) != nullptr) {
      return false;
    }
  }
  return true;
}

size_t WinogradWeights::NormsOffset(int64_t strip) const {
  return StripOffset(strips_ - 1) + tiles_.Points() * PointBytes(strips_ - 1) +
         strip * NormCount() * sizeof(float);
}

PackedWeights::Format WinogradWeights::WeightFormat() const {
  const int64_t depth = shape_.Taps() * shape_.group_inputs;
  return {.name = Format("winograd {}/{} by {}/{} of {} planes, {} columns", tiles_.Y().side,
                         tiles_.Y().taps, tiles_.X().side, tiles_.X().taps, shape_.z.kernel,
                         shape_.x.kernel),
          .count = shape_.groups,
          .matrix = {nullptr, shape_.group_outputs, depth, depth, 1},
          .has_own_channels = true,
          .matrix_bytes = VerdictOffset(strips_),
          .pack = [this](const WeightMatrix& part, std::byte* packed) { Pack(part, packed); },
          .part_columns = kernel_.strip_columns};
}

/// `weights` are whole strips.
void WinogradWeights::Pack(const WeightMatrix& weights, std::byte* packed) const {
  const GemmKernel& gemm = *kernel_.gemm;
  const int64_t panel = gemm.panel_columns;
  const int64_t size = kernel_.point_size;
  const int64_t column_stride = PointStride(depth_ + panel, size);
  const int64_t stride = PointStride(panel * column_stride, size);
  const Charge charge(tiles_.Points() * stride * size);
  const auto points = std::make_unique_for_overwrite<std::byte[]>(tiles_.Points() * stride * size);
  const ColumnTransform transform(kernel_, tiles_);
  for (int64_t first = 0; first < weights.columns; first += panel) {
    const int64_t strip = (weights.first_column + first) / kernel_.strip_columns;
    const int64_t in_strip = first % kernel_.strip_columns;
    const int64_t columns = std::min(panel, weights.columns - first);
    auto* norms = reinterpret_cast<float*>(packed + NormsOffset(strip));
    std::byte& verdict = packed[VerdictOffset(strip)];
    if (in_strip == 0) {
      std::fill_n(norms, NormCount(), 0.0F);
      verdict = std::byte{1};
    }
    for (int64_t column = first; column < first + columns; ++column) {
      verdict &= static_cast<std::byte>(
          transform.Run(static_cast<const std::byte*>(weights.data) +
                            column * weights.column_stride * shape_.element_size,
                        weights.formats != nullptr ? weights.formats + column : nullptr,
                        &points[(column - first) * column_stride * size], stride, norms));
    }
    std::byte* target =
        packed + StripOffset(strip) + in_strip / panel * gemm.packed_bytes(panel, depth_);
    for (int64_t point = 0; point < tiles_.Points(); ++point) {
      gemm.pack({&points[point * stride * size], columns, depth_, column_stride, 1},
                target + point * PointBytes(strip));
    }
  }
}

/// A channel of large numbers under small weights must not hide another's outlier, so channels
/// count by their weights' norms where those differ much.
void WinogradWeights::ChooseGains() {
  constexpr float kLeastEvenGain = 1.0F / 8;
  // A pixel that would overflow the transforms still has an infinite energy.
  constexpr float kLeastGain = 0x1p-40F;
  BudgetedVector<float> gains(shape_.groups * NormCount());
  for (int64_t group = 0; group < shape_.groups && !gains.empty(); ++group) {
    const std::span own(gains.data() + group * NormCount(), NormCount());
    for (int64_t strip = 0; strip < strips_; ++strip) {
      const auto* norms = reinterpret_cast<const float*>(view_.Matrix(group) + NormsOffset(strip));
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

}  // namespace tenon::cpu
