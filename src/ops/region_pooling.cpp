// Each function is separable: a bin pools the pairs of its taps along y and along x.
#include "ops/region_pooling.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/interruption.h"
#include "base/memory_budget.h"
#include "ops/axes.h"
#include "ops/elements.h"
#include "ops/validation.h"

namespace tenon {
namespace {

using ops::RegionFunction;
using ops::RegionPooling;

/// Along one side of a box. It bounds the time that a box far larger than its image takes.
constexpr float kMaxSamples = 1 << 20;

struct PixelTap {
  int64_t pixel;
  double weight;
};

/// One side of one bin.
struct BinSide {
  BudgetedVector<PixelTap> taps;
  int64_t samples = 1;
};

BudgetedVector<BinSide> AlignedSides(const RegionPooling& op, float low, float high, int64_t bins,
                                     int64_t size) {
  const AlignedSide whole(op, low, high, bins, size);
  BudgetedVector<BinSide> sides(bins);
  for (int64_t bin = 0; bin < bins; ++bin) {
    BinSide& side = sides[bin];
    side.samples = whole.Samples();
    const bool is_inside = whole.ForEachTap(
        bin, [&](int64_t pixel, double weight) { side.taps.push_back({pixel, weight}); });
    if (!is_inside && op.function == RegionFunction::AlignedMax) {
      side.taps.push_back({0, 0});  // A zero, which may win a maximum.
    }
  }
  return sides;
}

BudgetedVector<BinSide> RoundedSides(const RegionPooling& op, float low, float high, int64_t bins,
                                     int64_t size) {
  const float start = std::round(low * op.scale);
  const float bin_size = std::max(std::round(high * op.scale) - start + 1, 1.0F) / bins;
  Require(std::isfinite(bin_size), "a box from {} to {} is too large", low, high);
  const auto pixel_at = [&](float x) {
    return static_cast<int64_t>(std::clamp<double>(start + x, 0, size));
  };
  BudgetedVector<BinSide> sides(bins);
  for (int64_t bin = 0; bin < bins; ++bin) {
    const int64_t end = pixel_at(std::ceil((bin + 1) * bin_size));
    CountWork(50 + 4 * static_cast<int64_t>(std::min<double>(bin_size, size)));
    for (int64_t pixel = pixel_at(std::floor(bin * bin_size)); pixel < end; ++pixel) {
      sides[bin].taps.push_back({pixel, 1});
    }
  }
  return sides;
}

/// `first` is the index of the channel's element in the image's first pixel.
double PoolBin(bool is_average, const TensorView& data, int64_t first, const BinSide& rows,
               const BinSide& columns) {
  if (rows.taps.empty() || columns.taps.empty()) {
    return 0;
  }
  const ElementReader reader(data);
  const Shape& shape = data.GetShape();
  double result = is_average ? 0 : -std::numeric_limits<double>::infinity();
  for (const PixelTap& y : rows.taps) {
    for (const PixelTap& x : columns.taps) {
      const double term =
          y.weight * x.weight * reader.Real(first + (y.pixel * shape[2] + x.pixel) * shape[3]);
      result = is_average ? result + term : std::max(result, term);
    }
  }
  return is_average ? result / static_cast<double>(rows.samples * columns.samples) : result;
}

std::vector<TensorInfo> InferRegionPooling(const Operator& op, const Operands& inputs) {
  const auto& pooling = op.As<RegionPooling>();
  RequireEnumerator(pooling.function, RegionFunction::Max, "region function");
  Require(pooling.height > 0 && pooling.width > 0, "it has {} x {} bins", pooling.height,
          pooling.width);
  Require(pooling.samples >= 0, "the number of samples is {}", pooling.samples);
  Require(std::isfinite(pooling.scale), "the scale is {}", pooling.scale);
  RequireFloats(inputs[0].Info());
  RequireFloats(inputs[1].Info());
  RequireIndexType(inputs[2].Type(), "the images' indices");
  const Shape data = ShapeOfRank(inputs[0], 4, "the data");
  const Shape boxes = ShapeOfRank(inputs[1], 2, "the boxes");
  const Shape images = ShapeOfRank(inputs[2], 1, "the images' indices");
  Require(MayBeEqual(boxes[1], 4) && MayBeEqual(boxes[0], images[0]),
          "the boxes {} and their images' indices {} are not [R, 4] and [R]", boxes, images);
  return {WithShape(inputs[0].Info(), {boxes[0], pooling.height, pooling.width, data[3]})};
}

void EvaluateRegionPooling(const Operator& op, const Operands& inputs,
                           std::span<const MutableTensorView> outputs) {
  const auto& pooling = op.As<RegionPooling>();
  const Shape& data = inputs[0].GetShape();
  Require(data.ElementCount() > 0, "the data {} has no pixel to pool", data);
  const bool is_average = pooling.function == RegionFunction::AlignedAverage;
  const auto divide = pooling.function == RegionFunction::Max ? RoundedSides : AlignedSides;
  const ElementWriter writer(outputs[0]);
  int64_t written = 0;
  for (int64_t box = 0; box < inputs[1].GetShape()[0]; ++box) {
    const int64_t image = ElementReader(inputs[2]).Integer(box);
    std::array<float, 4> corners{};
    for (int index = 0; index < 4; ++index) {
      corners[index] = static_cast<float>(ElementReader(inputs[1]).Real(box * 4 + index));
    }
    CheckRegion(box, corners, image, data[0]);
    const BudgetedVector<BinSide> across =
        divide(pooling, corners[0], corners[2], pooling.width, data[2]);
    const int64_t first = image * DimensionProduct(data, 1, 4);
    for (const BinSide& rows : divide(pooling, corners[1], corners[3], pooling.height, data[1])) {
      for (const BinSide& columns : across) {
        for (int64_t channel = 0; channel < data[3]; ++channel) {
          writer.SetReal(written++, PoolBin(is_average, inputs[0], first + channel, rows, columns));
        }
      }
    }
  }
}

}  // namespace

void CheckRegion(int64_t box, const std::array<float, 4>& corners, int64_t image, int64_t images) {
  Require(image >= 0 && image < images, "there is no image {} among {}", image, images);
  for (const float x : corners) {
    Require(std::isfinite(x), "box {} has the coordinate {}", box, x);
  }
}

AlignedSide::AlignedSide(const RegionPooling& op, float low, float high, int64_t bins,
                         int64_t pixels)
    : pixels_(pixels) {
  const float shift = op.half_pixel ? 0.5F : 0;
  start_ = low * op.scale - shift;
  const float extent = high * op.scale - shift - start_;
  bin_size_ = (op.half_pixel ? extent : std::max(extent, 1.0F)) / bins;
  samples_ = op.samples > 0 ? op.samples : std::max(std::ceil(bin_size_), 0.0F);
  Require(samples_ * bins <= kMaxSamples, "a box from {} to {} needs too many samples", low, high);
}

const OperatorDefinition& ops::RegionPooling::Definition() {
  static constexpr OperatorDefinition kDefinition{.name = "RegionPooling",
                                                  .required_inputs = 3,
                                                  .max_inputs = 3,
                                                  .infer = InferRegionPooling,
                                                  .evaluate = EvaluateRegionPooling};
  return kDefinition;
}

}  // namespace tenon
