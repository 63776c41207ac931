#include "difference.h"

#include <algorithm>
#include <cmath>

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

Exact AllowedError(const TensorInfo& info, Exact magnitude, std::optional<double> tolerance) {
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

Exact ErrorOf(Exact actual, Exact reference) {
  if (actual == reference || (std::isnan(actual) && std::isnan(reference))) {
    return 0;
  }
  return std::isfinite(actual - reference) ? std::abs(actual - reference) : INFINITY;
}

std::string DescribeNonFinite(const std::vector<Exact>& values, const Shape& shape) {
  const auto is_bad = [](Exact value) { return !std::isfinite(value); };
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
  const std::vector<Exact> values = ExactValues(actual);
  const std::vector<Exact> expected = ExactValues(reference);
  Exact magnitude = 0;
  for (const Exact value : expected) {
    magnitude = std::isfinite(value) ? std::max(magnitude, std::abs(value)) : magnitude;
  }
  const Exact allowed = AllowedError(info, magnitude, tolerance);

  size_t misses = 0;
  size_t worst = 0;
  Exact worst_error = 0;
  for (size_t index = 0; index < values.size(); ++index) {
    const Exact error = ErrorOf(values[index], expected[index]);
    misses += error > allowed ? 1 : 0;
    if (error > worst_error) {
      worst = index;
      worst_error = error;
    }
  }

  Difference difference{"", DescribeNonFinite(values, info.shape),
                        worst_error > 0 ? static_cast<double>(worst_error / magnitude) : 0};
  if (misses > 0) {
    difference.divergence =
        Format("{} of {} values are off by more than {:.3g}; the worst is {} for {} at {}", misses,
               values.size(), allowed, FormatValue(values[worst], info, 9),
               FormatValue(expected[worst], info, 9),
               ToString(PositionOf(static_cast<int64_t>(worst), info.shape)));
  }
  return difference;
}

}  // namespace tenon::cli
