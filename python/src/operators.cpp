// The dataclasses of tenon.ops as descriptors, field by field.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>

#include "arrays.h"
#include "reports.h"

namespace tenon::python {
namespace {

template <class Descriptor>
Descriptor ToDescriptor(nb::handle object);

template <class T>
T ReadField(nb::handle owner, const char* name) {
  if constexpr (std::is_same_v<T, DataType>) {
    return ToDataType(owner.attr("dtype"));
  } else if constexpr (std::is_same_v<T, Encoding>) {
    return {ToDataType(owner.attr("dtype")), ToQuantization(owner.attr("quantization"))};
  } else if constexpr (std::is_same_v<T, Quantization>) {
    return ToQuantization(owner.attr(name));
  } else if constexpr (std::is_same_v<T, std::string>) {
    return FromText(Convert<nb::str>(owner.attr(name), name));
  } else if constexpr (std::is_same_v<T, Network>) {
    if (!nb::isinstance(owner.attr(name), ClassOf<Network>("tenon"))) {
      FailArgument(std::string(name) + " must be a Network, and is " + Repr(owner.attr(name)));
    }
    return nb::cast<const Network&>(owner.attr(name).attr("_native"));
  } else if constexpr (std::is_enum_v<T>) {
    // The field's `Literal` was made from the enumeration.
    const nb::object type = owner.attr("__dataclass_fields__")[name].attr("type");
    return static_cast<T>(Choose(owner.attr(name), type.attr("__args__"), name));
  } else if constexpr (HasFields<T>) {
    if (!nb::isinstance(owner.attr(name), ClassOf<T>("tenon.ops"))) {
      FailArgument(std::string(name) + " cannot be " + Repr(owner.attr(name)));
    }
    return ToDescriptor<T>(owner.attr(name));
  } else {
    return Convert<T>(owner.attr(name), name);
  }
}

template <class Descriptor>
Descriptor ToDescriptor(nb::handle object) {
  Descriptor descriptor;
  ForEachField(descriptor,
               [&]<class T>(const char* name, T& field) { field = ReadField<T>(object, name); });
  return descriptor;
}

template <class Descriptor, class... Others>
Operator ToOneOf(ops::List<Descriptor, Others...> /*known*/, nb::handle object,
                 nb::handle classes) {
  if (nb::isinstance(object, ClassOf<Descriptor>(classes))) {
    return ToDescriptor<Descriptor>(object);
  }
  if constexpr (sizeof...(Others) > 0) {
    return ToOneOf(ops::List<Others...>(), object, classes);
  } else {
    FailArgument(Repr(object) + " is not an instance of an operator in tenon.ops");
  }
}

}  // namespace

Operator ToOperator(nb::handle op) {
  return ToOneOf(ops::All(), op, nb::module_::import_("tenon.ops"));
}

}  // namespace tenon::python
