#include "reports.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>

namespace tenon::python {
namespace {

template <class Pair>
nb::object FromPairs(const std::vector<Pair>& pairs) {
  nb::dict dict;
  for (const auto& [key, value] : pairs) {
    dict[ToText(key)] = ToText(value);
  }
  return dict;
}

/// From a sequence or a single number.
template <class T>
std::vector<T> ToList(nb::handle numbers, const char* purpose) {
  const nb::object list = nb::module_::import_("numpy").attr("ravel")(numbers).attr("tolist")();
  return Convert<std::vector<T>>(list, purpose);
}

}  // namespace

nb::object Report(const Shape& shape) {
  if (!shape.HasRank()) {
    return nb::none();
  }
  return ToTuple(
      shape, [](int64_t size) { return size != Shape::kUnknown ? nb::cast(size) : nb::none(); });
}

nb::object Report(const Quantization& quantization) {
  if (!quantization) {
    return nb::none();
  }
  const nb::object record = ClassOf<Quantization>("tenon._ports");
  const auto [scales, zero_points, axis] = FieldsOf(quantization);
  return axis ? record(Report(scales), Report(zero_points), *axis)
              : record(scales[0], zero_points[0]);
}

nb::object Report(const std::vector<Refusal>& refusals) {
  return FromPairs(refusals);
}

nb::object Report(const std::vector<PlacedBackend>& backends) {
  return FromPairs(backends);
}

Shape ToShape(nb::handle shape) {
  if (shape.is_none()) {
    return Shape::Unranked();
  }
  Shape result;
  for (const auto& size : Convert<std::vector<std::optional<int64_t>>>(shape, "a shape")) {
    result.Append(size.value_or(Shape::kUnknown));
  }
  return result;
}

Quantization ToQuantization(nb::handle quantization) {
  if (quantization.is_none()) {
    return {};
  }
  std::vector<float> scales = ToList<float>(quantization.attr("scale"), "a scale");
  std::vector<int32_t> zeros = ToList<int32_t>(quantization.attr("zero_point"), "a zero point");
  if (zeros.size() == 1) {
    zeros.assign(scales.size(), int32_t{zeros[0]});
  }
  return {std::move(scales), std::move(zeros), Convert<int>(quantization.attr("axis"), "an axis")};
}

}  // namespace tenon::python
