#include "difference.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "conversion.h"
#include "text.h"

namespace tenon::cli {
namespace {

/// Well above what another order of summation causes over a deep network, and well below a fault.
double DefaultTolerance(DataType type) {
  switch (type) {
    case DataType::Float32:
    case DataType::Float64:
      return 1e-3;
    case DataType::Float16:
      return 1e-2;
    case DataType::BFloat16:
      return 5e-2;
    default:
      return 0;
  }
}

double AllowedError(const TensorInfo& info, double magnitude, std::optional<double> tolerance) {
  if (tolerance || !info.quantization) {
    return tolerance.value_or(DefaultTolerance(info.type)) * magnitude;
  }
  double step = 0;
  for (int64_t index = 0; index < info.quantization.Count(); ++index) {
    step = std::max<double>(step, info.quantization.Scale(index));
  }
  // One step, however the dequantized values were rounded.
  return 1.5 * step;
}

double ErrorOf(double actual, double reference) {
  if (actual == reference || (std::isnan(actual) && std::isnan(reference))) {
    return 0;
  }
  return std::isfinite(actual - reference) ? std::abs(actual - reference) : INFINITY;
}

std::string DescribeNonFinite(const std::vector<double>& values, const Shape& shape) {
  const auto is_bad = [](double value) { return !std::isfinite(value); };
  const auto first = std::ranges::find_if(values, is_bad);
  if (first == values.end()) {
    return {};
  }
  return Format("{} of {} values are not finite; the first is {} at {}",
                std::ranges::count_if(values, is_bad), values.size(),
                std::isnan(*first) ? NAN : *first,
                ToString(PositionOf(first - values.begin(), shape)));
}

}  // namespace

Shape PositionOf(int64_t index, Shape shape) {
  for (int axis = shape.Rank() - 1; axis >= 0; --axis) {
    const int64_t size = shape[axis];
    shape[axis] = index % size;
    index /= size;
  }
  return shape;
}

Difference Judge(const TensorView& actual, const TensorView& reference,
                 std::optional<double> tolerance) {
  const TensorInfo& info = reference.Info();
  if (actual.Type() != info.type || actual.GetShape() != info.shape) {
    return {Format("it is {}, and the reference's is {}", ToString(actual.Info()), ToString(info)),
            ""};
  }
  const std::vector<double> values = RealValues(actual);
  const std::vector<double> expected = RealValues(reference);
  double magnitude = 0;
  for (const double value : expected) {
    magnitude = std::isfinite(value) ? std::max(magnitude, std::abs(value)) : magnitude;
  }
  const double allowed = AllowedError(info, magnitude, tolerance);

  size_t misses = 0;
  size_t worst = 0;
  double worst_error = 0;
  for (size_t index = 0; index < values.size(); ++index) {
    const double error = ErrorOf(values[index], expected[index]);
    misses += error > allowed ? 1 : 0;
    if (error > worst_error) {
      worst = index;
      worst_error = error;
    }
  }

  Difference difference{"", DescribeNonFinite(values, info.shape),
                        worst_error > 0 ? worst_error / magnitude : 0};
  if (misses > 0) {
    difference.divergence =
        Format("{} of {} values are off by more than {:.3g}; the worst is {:.9g} for {:.9g} at {}",
               misses, values.size(), allowed, values[worst], expected[worst],
               ToString(PositionOf(static_cast<int64_t>(worst), info.shape)));
  } else if (allowed == 0 && IsInteger(info.type) && !values.empty() &&
             std::memcmp(actual.Data(), reference.Data(), info.ByteSize()) != 0) {
    difference.divergence = "its integers differ, by less than a float64 can show";
  }
  return difference;
}

}  // namespace tenon::cli
