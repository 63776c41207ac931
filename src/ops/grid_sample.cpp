#include <algorithm>
#include <cmath>
#include <limits>

#include "ops/axes.h"
#include "ops/elements.h"
#include "ops/validation.h"
#include "tenon/ops/sampling.h"

namespace tenon {
namespace {

using ops::GridBorder;
using ops::GridSample;
using ops::GridUnits;
using ops::Interpolation;

struct Tap {
  int64_t offset;
  double weight;
};

template <class Real>
Real ToPixels(Real x, Real size, GridUnits units) {
  if (units == GridUnits::Pixels) {
    return x;
  }
  return units == GridUnits::Centers ? (x + 1) / 2 * (size - 1) : ((x + 1) * size - 1) / 2;
}

/// The weight of a pixel at a distance of at most 2.
double CubicWeight(double distance) {
  constexpr double kCoefficient = -0.75;
  return distance <= 1
             ? ((kCoefficient + 2) * distance - kCoefficient - 3) * distance * distance + 1
             : kCoefficient * (distance - 1) * (distance - 2) * (distance - 2);
}

/// How far outside the first pixel's centre the image is reflected.
double Margin(const GridSample& op) {
  return op.units == GridUnits::Edges ? 0.5 : 0;
}

double ReflectionPeriod(double size, const GridSample& op) {
  return size > 1 ? 2 * (size - 1 + 2 * Margin(op)) : 2;
}

/// The pixel that stands for the whole number `x`, or none for a zero.
std::optional<int64_t> PixelAt(double x, double size, const GridSample& op) {
  if (op.border == GridBorder::Zeros && (x < 0 || x >= size)) {
    return std::nullopt;
  }
  if (op.border == GridBorder::Reflect) {
    x = std::fabs(std::remainder(x + Margin(op), ReflectionPeriod(size, op))) - Margin(op);
  }
  return static_cast<int64_t>(std::clamp(x, 0.0, size - 1));
}

/// Extends each of `taps` along one more axis, on which the point lies at pixel `x`.
void AddAxis(const GridSample& op, double x, int64_t size, std::span<const Tap> taps,
             std::vector<Tap>& extended) {
  const auto length = static_cast<double>(size);
  // Farther out than a cubic reaches, a constant border no longer changes.
  x = op.border == GridBorder::Reflect ? std::fmod(x, ReflectionPeriod(length, op))
                                       : std::clamp(x, -3.0, length + 2);
  extended.clear();
  if (!std::isfinite(x) || (!taps.empty() && std::isnan(taps[0].weight))) {
    extended.push_back({0, std::numeric_limits<double>::quiet_NaN()});
    return;
  }
  const auto add = [&](double position, double weight) {
    if (const std::optional<int64_t> pixel = PixelAt(position, length, op)) {
      for (const Tap& tap : taps) {
        extended.push_back({tap.offset * size + *pixel, tap.weight * weight});
      }
    }
  };
  const double whole = std::floor(x);
  if (op.interpolation == Interpolation::Nearest) {
    add(std::rint(x), 1);
  } else if (op.interpolation == Interpolation::Linear) {
    add(whole, 1 - (x - whole));
    add(whole + 1, x - whole);
  } else {
    for (const double step : {-1, 0, 1, 2}) {
      add(whole + step, CubicWeight(std::fabs(x - whole - step)));
    }
  }
}

std::vector<TensorInfo> InferGridSample(const Operator& op, const Operands& inputs) {
  const auto& sample = op.As<GridSample>();
  RequireEnumerator(sample.interpolation, Interpolation::Cubic, "interpolation");
  RequireEnumerator(sample.units, GridUnits::Pixels, "unit");
  RequireEnumerator(sample.border, GridBorder::Reflect, "border");
  RequireFloats(inputs[0].Info());
  RequireFloats(inputs[1].Info());
  const Shape& data = inputs[0].GetShape();
  Shape shape = inputs[1].GetShape();
  Require(!data.HasRank() || data.Rank() > 2, "the data {} has no spatial axis", data);
  if (!shape.HasRank()) {
    return {WithShape(inputs[0].Info(), shape)};
  }
  const int last = shape.Rank() - 1;
  Require(last > 0 && (!data.HasRank() ||
                       (MayBeEqual(shape[0], data[0]) && MayBeEqual(shape[last], data.Rank() - 2))),
          "the grid {} does not list points in the channels-last data {}", shape, data);
  shape[last] = data.HasRank() ? data[data.Rank() - 1] : Shape::kUnknown;
  return {WithShape(inputs[0].Info(), shape)};
}

void EvaluateGridSample(const Operator& op, const Operands& inputs,
                        std::span<const MutableTensorView> outputs) {
  const auto& sample = op.As<GridSample>();
  const Shape& data = inputs[0].GetShape();
  Require(data.ElementCount() > 0, "the data {} has no pixel to sample", data);
  const int axes = data.Rank() - 2;
  const int64_t channels = data[axes + 1];
  const int64_t points = outputs[0].GetShape().ElementCount() / channels;
  const ElementReader pixels(inputs[0]);
  const ElementReader grid(inputs[1]);
  const ElementWriter writer(outputs[0]);
  std::vector<Tap> taps;
  std::vector<Tap> extended;
  for (int64_t point = 0; point < points; ++point) {
    taps.assign(1, {point / (points / data[0]), 1});
    for (int axis = 1; axis <= axes; ++axis) {
      const double given = grid.Real(point * axes + axes - axis);
      // In the grid's own precision, which decides the ties of `Nearest`.
      const double x = inputs[1].Type() == DataType::Float64
                           ? ToPixels<double>(given, data[axis], sample.units)
                           : ToPixels<float>(given, data[axis], sample.units);
      AddAxis(sample, x, data[axis], taps, extended);
      taps.swap(extended);
    }
    for (int64_t channel = 0; channel < channels; ++channel) {
      double sum = 0;
      for (const Tap& tap : taps) {
        sum += tap.weight * pixels.Real(tap.offset * channels + channel);
      }
      writer.SetReal(point * channels + channel, sum);
    }
  }
}

}  // namespace

const OperatorDefinition& ops::GridSample::Definition() {
  static constexpr OperatorDefinition kDefinition{.name = "GridSample",
                                                  .required_inputs = 2,
                                                  .max_inputs = 2,
                                                  .infer = InferGridSample,
                                                  .evaluate = EvaluateGridSample};
  return kDefinition;
}

}  // namespace tenon
