#include "commands/difference.h"

#include <algorithm>
#include <cmath>

#include "inputs/conversion.h"
#include "reports/text.h"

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
  // One step, however the dequantized values were rounded.
  return 1.5 * std::ranges::max(info.quantization.Scales());
}

Exact ErrorOf(Exact actual, Exact reference) {
  if (actual == reference || (std::isnan(actual) && std::isnan(reference))) {
    return 0;
  }
  return std::isfinite(actual - reference) ? std::abs(actual - reference) : INFINITY;
}

Exact LargestMagnitude(const TensorView& tensor) {
  Exact magnitude = 0;
  ForEachValue(tensor, [&](Exact value) {
    magnitude = std::isfinite(value) ? std::max(magnitude, std::abs(value)) : magnitude;
  });
  return magnitude;
}

struct Element {
  int64_t index = 0;
  Exact value = 0;
  Exact expected = 0;
};

struct Tally {
  Exact allowed = 0;
  int64_t misses = 0;
  Element worst{};
  Exact worst_error = 0;
  int64_t non_finite = 0;
  Element first_non_finite{};

  void Add(const Element& element) {
    const Exact error = ErrorOf(element.value, element.expected);
    misses += error > allowed ? 1 : 0;
    if (error > worst_error) {
      worst = element;
      worst_error = error;
    }
    if (!std::isfinite(element.value) && non_finite++ == 0) {
      first_non_finite = element;
    }
  }

  std::string DescribeMisses(const TensorInfo& info) const {
    if (misses == 0) {
      return {};
    }
    return Format("{} of {} values are off by more than {:.3g}; the worst is {} for {} at {}",
                  misses, info.shape.ElementCount(), static_cast<double>(allowed),
                  FormatValue(worst.value, info, 9), FormatValue(worst.expected, info, 9),
                  ToString(PositionOf(worst.index, info.shape)));
  }

  std::string DescribeNonFinite(const Shape& shape) const {
    if (non_finite == 0) {
      return {};
    }
    const Element& first = first_non_finite;
    return Format("{} of {} values are not finite; the first is {} at {}", non_finite,
                  shape.ElementCount(), std::isnan(first.value) ? NAN : first.value,
                  ToString(PositionOf(first.index, shape)));
  }
};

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
  const Exact magnitude = LargestMagnitude(reference);
  Tally tally{.allowed = AllowedError(info, magnitude, tolerance)};
  ForEachPiece(info.shape, [&](Piece piece) {
    const std::vector<Exact> values = ExactValues(actual, piece);
    const std::vector<Exact> expected = ExactValues(reference, piece);
    for (int64_t index = 0; index < piece.count; ++index) {
      tally.Add({piece.first + index, values[index], expected[index]});
    }
  });
  return {tally.DescribeMisses(info), tally.DescribeNonFinite(info.shape),
          tally.worst_error > 0 ? static_cast<double>(tally.worst_error / magnitude) : 0};
}

}  // namespace tenon::cli
