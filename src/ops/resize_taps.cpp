#include <algorithm>
#include <cmath>

#include "base/arithmetic.h"
#include "base/interruption.h"
#include "ops/axes.h"
#include "ops/elements.h"
#include "ops/resize_taps.h"
#include "ops/validation.h"
#include "tenon/backend/geometry.h"

namespace tenon {
namespace {

using ops::CoordinateMapping;
using ops::Interpolation;
using ops::NearestRounding;

constexpr int kRegion = 1;
constexpr int kScales = 2;
constexpr int kSizes = 3;

/// An empty tensor is another way to leave an input out.
bool IsGiven(const Operands& inputs, int slot) {
  return inputs.Has(slot) && inputs[slot].GetShape() != Shape{0};
}

void CheckResizeAttributes(const ops::Resize& resize) {
  RequireEnumerator(resize.interpolation, Interpolation::Cubic, "interpolation");
  RequireEnumerator(resize.mapping, CoordinateMapping::CropAndResize, "coordinate mapping");
  RequireEnumerator(resize.rounding, NearestRounding::Ceil, "rounding");
  RequireEnumerator(resize.aspect_ratio, ops::AspectRatio::NotSmaller, "aspect ratio policy");
  Require(std::isfinite(resize.cubic_coefficient), "the cubic coefficient is not finite");
  Require(!resize.float32_positions || resize.mapping == CoordinateMapping::Asymmetric ||
              resize.mapping == CoordinateMapping::HalfPixelUnshifted ||
              resize.mapping == CoordinateMapping::AlignCorners,
          "float32_positions does not go with this coordinate mapping");
}

void CheckFloatList(const TensorInfo& list, int64_t length, std::string_view what) {
  const bool fits =
      !list.shape.HasRank() || (list.shape.Rank() == 1 && MayBeEqual(list.shape[0], length));
  Require(IsFloat(list.type) && fits, "{} must be a vector of {} floats, not {}", what, length,
          list);
}

int64_t ToSize(double size) {
  Require(size < 0x1p53, "the result would have a dimension of {}", size);
  return static_cast<int64_t>(size);
}

void ApplyScales(const TensorView& scales, const AxisList& axes, ResizeGeometry& geometry) {
  for (int index = 0; index < axes.Count(); ++index) {
    ResizeAxis& axis = geometry.axes[axes[index]];
    const double scale = ElementReader(scales).Stored(index);
    Require(std::isfinite(scale) && scale > 0, "the scale {} is not a positive number", scale);
    axis.scale_numerator = scale;
    if (axis.input != Shape::kUnknown) {
      // A scale is a rounded float32: 10 times 0.7 must give 7, so the product is rounded likewise.
      const double size = static_cast<double>(axis.input) * scale;
      axis.output = ToSize(size < 0x1p24 ? static_cast<float>(size) : size);
    }
  }
}

void ApplySizes(const IntegerList& sizes, const AxisList& axes, ResizeGeometry& geometry) {
  for (int index = 0; index < axes.Count(); ++index) {
    ResizeAxis& axis = geometry.axes[axes[index]];
    axis.output = sizes[index];
    Require(axis.output >= 0, "the size {} is negative", axis.output);
    Require(axis.input != 0 || axis.output == 0, "an empty axis cannot be resized to {}",
            axis.output);
    axis.scale_numerator = static_cast<double>(axis.output);
    axis.scale_denominator = static_cast<double>(axis.input);
  }
}

/// Gives every listed axis the smallest or the largest of their scales.
void KeepAspectRatio(ops::AspectRatio policy, const AxisList& axes, ResizeGeometry& geometry) {
  const auto scale_of = [](const ResizeAxis& axis) {
    return axis.scale_numerator / axis.scale_denominator;
  };
  std::optional<ResizeAxis> chosen;
  bool is_known = true;
  for (int index = 0; index < axes.Count(); ++index) {
    const ResizeAxis& axis = geometry.axes[axes[index]];
    Require(axis.input != 0, "an empty tensor has no aspect ratio");
    is_known = is_known && axis.input != Shape::kUnknown;
    if (!chosen ||
        (scale_of(axis) < scale_of(*chosen)) == (policy == ops::AspectRatio::NotLarger)) {
      chosen = axis;
    }
  }
  for (int index = 0; index < axes.Count(); ++index) {
    ResizeAxis& axis = geometry.axes[axes[index]];
    axis.scale_numerator = chosen->scale_numerator;
    axis.scale_denominator = chosen->scale_denominator;
    const double size = axis.input * axis.scale_numerator / axis.scale_denominator;
    axis.output = is_known ? ToSize(size + 0.5) : Shape::kUnknown;
  }
}

void ApplyRegion(const TensorView& region, const AxisList& axes, ResizeGeometry& geometry) {
  for (int index = 0; index < axes.Count(); ++index) {
    ResizeAxis& axis = geometry.axes[axes[index]];
    axis.region_start = ElementReader(region).Stored(index);
    axis.region_end = ElementReader(region).Stored(axes.Count() + index);
    Require(std::isfinite(axis.region_start) && std::isfinite(axis.region_end),
            "the region is not finite");
  }
}

void ApplyOperands(const ops::Resize& resize, const Operands& inputs, const AxisList& axes,
                   ResizeGeometry& geometry) {
  if (IsGiven(inputs, kScales)) {
    CheckFloatList(inputs[kScales].Info(), axes.Count(), "the scales");
    if (inputs.IsKnown(kScales)) {
      ApplyScales(inputs[kScales], axes, geometry);
    }
  }
  if (IsGiven(inputs, kSizes)) {
    const IntegerList sizes(inputs[kSizes], "the sizes");
    sizes.RequireLength(axes.Count());
    if (sizes.IsKnown()) {
      ApplySizes(sizes, axes, geometry);
      if (resize.aspect_ratio != ops::AspectRatio::Stretch) {
        KeepAspectRatio(resize.aspect_ratio, axes, geometry);
      }
    }
  }
  if (resize.mapping == CoordinateMapping::CropAndResize) {
    Require(IsGiven(inputs, kRegion), "cropping needs a region");
    CheckFloatList(inputs[kRegion].Info(), 2 * axes.Count(), "the region");
    if (inputs.IsKnown(kRegion)) {
      ApplyRegion(inputs[kRegion], axes, geometry);
    }
  }
}

/// Where an output position lies in the input.
double MapPosition(CoordinateMapping mapping, const ResizeAxis& axis, double x) {
  const auto unscale = [&](double length) {
    return length * axis.scale_denominator / axis.scale_numerator;
  };
  const auto input = static_cast<double>(axis.input);
  const auto output = static_cast<double>(axis.output);
  switch (mapping) {
    case CoordinateMapping::HalfPixel:
      return unscale(x + 0.5) - 0.5;
    case CoordinateMapping::HalfPixelSymmetric:
      return (input - unscale(output)) / 2 + unscale(x + 0.5) - 0.5;
    case CoordinateMapping::HalfPixelOrZero:
      return axis.output > 1 ? unscale(x + 0.5) - 0.5 : 0;
    case CoordinateMapping::HalfPixelUnshifted:
      return unscale(x + 0.5);
    case CoordinateMapping::AlignCorners:
      return axis.output > 1 ? x * (input - 1) / (output - 1) : 0;
    case CoordinateMapping::Asymmetric:
      return unscale(x);
    case CoordinateMapping::CropAndResize:
      break;
  }
  const double length = (axis.region_end - axis.region_start) * (input - 1);
  return axis.region_start * (input - 1) +
         (axis.output > 1 ? x * length / (output - 1) : length / 2);
}

/// `MapPosition` as TFLite and Arm NN compute it.
double MapPositionInFloat32(CoordinateMapping mapping, const ResizeAxis& axis, double x) {
  const bool aligns = mapping == CoordinateMapping::AlignCorners && axis.output > 1;
  const float step =
      aligns
          ? static_cast<float>(axis.input - 1) / static_cast<float>(axis.output - 1)
          : static_cast<float>(axis.scale_denominator) / static_cast<float>(axis.scale_numerator);
  return static_cast<float>(mapping == CoordinateMapping::HalfPixelUnshifted ? x + 0.5 : x) * step;
}

double RoundPosition(NearestRounding rounding, double x) {
  switch (rounding) {
    case NearestRounding::HalfDown:
      return std::ceil(x - 0.5);
    case NearestRounding::HalfUp:
      return std::floor(x + 0.5);
    case NearestRounding::Floor:
      return std::floor(x);
    case NearestRounding::Ceil:
      break;
  }
  return std::ceil(x);
}

/// The triangle, or Keys's cubic.
double FilterWeight(const ops::Resize& resize, double distance) {
  const double d = std::fabs(distance);
  if (resize.interpolation == Interpolation::Linear) {
    return std::max(1 - d, 0.0);
  }
  const double a = resize.cubic_coefficient;
  if (d <= 1) {
    return (d - 1) * ((a + 2) * d * d - d - 1);
  }
  return d < 2 ? a * (d - 1) * (d - 2) * (d - 2) : 0;
}

/// Below 1 if the filter is widened.
double ShrinkOf(const ops::Resize& resize, const ResizeAxis& axis) {
  return resize.antialias ? std::min(axis.scale_numerator / axis.scale_denominator, 1.0) : 1;
}

/// For each position. Only a filter has more than one.
int64_t CountTaps(const ops::Resize& resize, const ResizeAxis& axis) {
  if (axis.output == 0 || resize.interpolation == Interpolation::Nearest || axis.IsUnchanged()) {
    return 1;
  }
  const double radius = resize.interpolation == Interpolation::Linear ? 1 : 2;
  return 2 * ToSize(std::ceil(radius / ShrinkOf(resize, axis)));
}

/// Appends the taps of the position at `x`.
void AppendFilterTaps(const ops::Resize& resize, int64_t input, double x, double shrink,
                      ResizeTaps& taps) {
  const int64_t first = static_cast<int64_t>(std::floor(x)) + 1 - taps.count / 2;
  double total = 0;
  for (int64_t index = first; index < first + taps.count; ++index) {
    CountWork(16);
    const bool excluded = resize.exclude_outside && (index < 0 || index >= input);
    const double distance = (static_cast<double>(index) - x) * shrink;
    taps.indices.push_back(std::clamp<int64_t>(index, 0, input - 1));
    total += taps.weights.emplace_back(excluded ? 0 : FilterWeight(resize, distance));
  }
  if ((resize.antialias || resize.exclude_outside) && total != 0) {
    for (double& weight : std::span(taps.weights).last(taps.count)) {
      weight /= total;
    }
  }
}

}  // namespace

ResizeGeometry ResolveResize(const ops::Resize& resize, const Operands& inputs) {
  CheckResizeAttributes(resize);
  const bool has_scales = IsGiven(inputs, kScales);
  const bool has_sizes = IsGiven(inputs, kSizes);
  Require(has_scales || has_sizes, "it needs scales or sizes");
  // One of unknown length may yet prove to be empty.
  Require(!has_scales || !has_sizes || !inputs[kScales].GetShape().IsKnown() ||
              !inputs[kSizes].GetShape().IsKnown(),
          "it has both scales and sizes");
  ResizeGeometry geometry{.shape = inputs[0].GetShape()};
  if (!geometry.shape.HasRank()) {
    return geometry;
  }
  const int rank = geometry.shape.Rank();
  AxisList axes = AxisList::First(resize.axes.empty() ? rank : 0, rank);
  for (const int axis : resize.axes) {
    axes.Append(axis, rank);
  }
  for (int axis = 0; axis < rank; ++axis) {
    const int64_t size = geometry.shape[axis];
    geometry.axes[axis] = {.input = size, .output = axes.Contains(axis) ? Shape::kUnknown : size};
  }
  ApplyOperands(resize, inputs, axes, geometry);
  for (int axis = 0; axis < rank; ++axis) {
    geometry.shape[axis] = geometry.axes[axis].output;
  }
  return geometry;
}

ResizeTaps ComputeResizeTaps(const ops::Resize& resize, const ResizeAxis& axis) {
  return BudgetedTaps(resize, axis);
}

BudgetedTaps::BudgetedTaps(const ops::Resize& resize, const ResizeAxis& axis)
    : ResizeTaps{CountTaps(resize, axis), {}, {}, {}},
      charge(CheckedMultiply<size_t>(CheckedMultiply(axis.output, count),
                                     sizeof(int64_t) + sizeof(double))) {
  indices.reserve(axis.output * count);
  weights.reserve(indices.capacity());
  const WorkMeter meter;
  const auto last = static_cast<double>(axis.input - 1);
  const auto map = resize.float32_positions ? MapPositionInFloat32 : MapPosition;
  for (int64_t position = 0; position < axis.output; ++position) {
    meter.Count(32);
    auto x = static_cast<double>(position);
    x = axis.IsUnchanged() ? x : map(resize.mapping, axis, x);
    outside.push_back(resize.mapping == CoordinateMapping::CropAndResize && !(x >= 0 && x <= last));
    x = outside.back() ? 0 : x;
    if (count > 1) {
      AppendFilterTaps(resize, axis.input, x, ShrinkOf(resize, axis), *this);
    } else {
      indices.push_back(
          static_cast<int64_t>(std::clamp(RoundPosition(resize.rounding, x), 0.0, last)));
      weights.push_back(1);
    }
  }
}

bool SwellsOnTheWay(const Shape& input, const Shape& output) {
  auto count = static_cast<double>(input.ElementCount());
  const double limit = 16 * std::max(count, static_cast<double>(output.ElementCount()));
  for (int axis = input.Rank() - 1; axis > 0 && count > 0 && count <= limit; --axis) {
    count *= static_cast<double>(output[axis]) / static_cast<double>(input[axis]);
  }
  return count > limit;
}

}  // namespace tenon
