// What the parts of the native module share.
#pragma once

#include <nanobind/nanobind.h>

#include <exception>
#include <string>
#include <typeinfo>

#include "gil.h"
#include "tenon/tenon.h"

namespace tenon::python {

namespace nb = nanobind;

void BindNetwork(nb::module_& module);
void BindEngine(nb::module_& module);
void BindContext(nb::module_& module);

/// From the keywords of `Network.load`, and of `tenon.compile`.
LoadOptions ToLoadOptions(const nb::dict& keywords);
CompileOptions ToCompileOptions(const nb::dict& keywords);
/// Adds the outputs that the keyword `extra_outputs` names.
void AddExtraOutputs(Network& network, const nb::dict& keywords);

/// The `tenon.ops` object as a descriptor.
Operator ToOperator(nb::handle op);

/// The Python exception for a C++ one.
nb::object ToException(const std::exception_ptr& error);

[[noreturn]] inline void FailArgument(const std::string& message) {
  throw Error(ErrorCode::InvalidArgument, message);
}

/// Names in a model need not be valid UTF-8. Stray bytes become surrogates, as in file names.
nb::str ToText(std::string_view bytes);
std::string FromText(nb::handle text);
std::string Repr(nb::handle object);

/// Takes a new reference from Python's C API, or raises its error.
inline nb::object Steal(PyObject* object) {
  if (object == nullptr) {
    throw nb::python_error();
  }
  return nb::steal(object);
}

/// `object` as a `T`, or an error that says what it was for.
template <class T>
T Convert(nb::handle object, const char* purpose) {
  T value{};
  if (!nb::try_cast(object, value)) {
    FailArgument(std::string(purpose) + " cannot be " + Repr(object));
  }
  return value;
}

/// The position of `object` in the tuple `choices`, or an error that lists them.
int Choose(nb::handle object, nb::handle choices, const char* purpose);

/// Without its namespaces.
std::string NameOf(const std::type_info& type);

/// The class in `module` that has the name of `T`.
template <class T>
nb::object ClassOf(nb::handle module) {
  static const std::string kName = NameOf(typeid(T));
  return module.attr(kName.c_str());
}

template <class T>
nb::object ClassOf(const char* module) {
  return ClassOf<T>(nb::module_::import_(module));
}

template <class Range, class Function>
nb::tuple ToTuple(const Range& items, const Function& convert) {
  nb::list list;
  for (const auto& item : items) {
    list.append(convert(item));
  }
  return nb::tuple(list);
}

/// From a map whose keys are names.
template <class Map, class Function>
nb::dict ToDict(const Map& items, const Function& convert) {
  nb::dict dict;
  for (const auto& [name, item] : items) {
    dict[ToText(name)] = convert(item);
  }
  return dict;
}

}  // namespace tenon::python
