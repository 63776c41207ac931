// The library's descriptions as Python's records, and back where Python makes them.
#pragma once

#include <chrono>
#include <filesystem>
#include <map>
#include <vector>

#include "arrays.h"
#include "tenon/enum_names.h"
#include "tenon/tensor_fields.h"

namespace tenon::python {

nb::object Report(const Shape& shape);
nb::object Report(const Quantization& quantization);
inline nb::object Report(const Tensor& tensor) {
  return CopyToArray(tensor.View());
}
/// These two lists become dicts, by the back end's id.
nb::object Report(const std::vector<Refusal>& refusals);
nb::object Report(const std::vector<PlacedBackend>& backends);

/// A struct with a field list becomes its namesake, and a vector becomes a tuple.
template <class T>
nb::object Report(const T& value) {
  const auto report = [](const auto& item) { return Report(item); };
  if constexpr (Reported<T>) {
    nb::dict fields;
    ForEachField(value, [&]<class Field>(const char* name, const Field& field) {
      if constexpr (std::is_same_v<T, Port> && std::is_same_v<Field, DataType>) {
        fields["dtype"] = ToDtype(field);
      } else {
        fields[name] = report(field);
      }
    });
    return ClassOf<T>("tenon._reports")(**fields);
  } else if constexpr (std::is_convertible_v<T, std::string>) {
    return ToText(std::string(value));
  } else if constexpr (std::is_same_v<T, Guid>) {
    return nb::cast(static_cast<uint64_t>(value));
  } else if constexpr (std::is_enum_v<T>) {
    return ToText(Spelling(value));
  } else if constexpr (std::is_same_v<T, std::chrono::nanoseconds>) {
    return nb::cast(std::chrono::duration<double>(value).count());
  } else if constexpr (std::is_arithmetic_v<T>) {
    return nb::cast(value);
  } else if constexpr (requires { typename T::mapped_type; }) {
    return ToDict(value, report);
  } else {
    return ToTuple(value, report);
  }
}

/// From a sequence in which None is an unknown dimension, or from None for an unknown rank.
Shape ToShape(nb::handle shape);
/// From a `tenon.Quantization` or None.
Quantization ToQuantization(nb::handle quantization);

}  // namespace tenon::python
