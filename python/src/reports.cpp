#include "reports.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>

#include <array>
#include <ranges>

#include "arrays.h"

namespace tenon::python {
namespace {

nb::object FromShape(const Shape& shape) {
  if (!shape.HasRank()) {
    return nb::none();
  }
  return ToTuple(
      shape, [](int64_t size) { return size != Shape::kUnknown ? nb::cast(size) : nb::none(); });
}

nb::object FromQuantization(const Quantization& quantization) {
  if (!quantization) {
    return nb::none();
  }
  const nb::object record = ClassOf<Quantization>("tenon._ports");
  if (!quantization.IsPerAxis()) {
    return record(quantization.Scale(), quantization.ZeroPoint());
  }
  const auto indices = std::views::iota(int64_t{0}, quantization.Count());
  return record(ToTuple(indices, [&](int64_t i) { return quantization.Scale(i); }),
                ToTuple(indices, [&](int64_t i) { return quantization.ZeroPoint(i); }),
                quantization.Axis());
}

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

nb::object Report(const Port& port) {
  constexpr std::array kRoles = {"values", "shapes", "presence", "generator", "run_count"};
  const auto& [name, info, dimension_names, role] = port;
  return ClassOf<Port>("tenon._ports")(ToText(name), ToDtype(info.type), FromShape(info.shape),
                                       FromQuantization(info.quantization), Report(dimension_names),
                                       kRoles.at(static_cast<size_t>(role)));
}

nb::object Report(const TensorInfo& info) {
  return ClassOf<TensorInfo>("tenon._ports")(ToText(ToString(info.type)), FromShape(info.shape),
                                             FromQuantization(info.quantization));
}

nb::object Report(ProfileEvent::Kind kind) {
  constexpr std::array kKinds = {"run", "plan", "workload"};
  return ToText(kKinds.at(static_cast<size_t>(kind)));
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
