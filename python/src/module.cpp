#include <cxxabi.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <cstdlib>

#include "arrays.h"
#include "reports.h"

namespace tenon::python {
namespace {

nb::object MakeError(const char* message, ErrorCode code) {
  const auto length = static_cast<Py_ssize_t>(std::string_view(message).size());
  return nb::module_::import_("tenon._errors")
      .attr("make_error")(Steal(PyUnicode_DecodeUTF8(message, length, "backslashreplace")),
                          ToText(Spelling(code)));
}

void TranslateError(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    const nb::object exception = MakeError(error.what(), error.Code());
    PyErr_SetObject(exception.type().ptr(), exception.ptr());
  }
}

}  // namespace

nb::object ToException(const std::exception_ptr& error) {
  try {
    std::rethrow_exception(error);
  } catch (const Error& ours) {
    return MakeError(ours.what(), ours.Code());
  } catch (const nb::python_error& raised) {
    return nb::borrow(raised.value());
  } catch (const std::bad_alloc&) {
    return MakeError("out of memory", ErrorCode::OutOfMemory);
  } catch (const std::exception& other) {
    return MakeError(other.what(), ErrorCode::BackendFailure);
  }
}

nb::str ToText(std::string_view bytes) {
  return nb::borrow<nb::str>(Steal(PyUnicode_DecodeUTF8(
      bytes.data(), static_cast<Py_ssize_t>(bytes.size()), "surrogateescape")));
}

std::string FromText(nb::handle text) {
  if (!nb::isinstance<nb::str>(text)) {
    FailArgument("a name must be a string, and not " + Repr(text));
  }
  const nb::object bytes = Steal(PyUnicode_AsEncodedString(text.ptr(), "utf-8", "surrogateescape"));
  return {PyBytes_AsString(bytes.ptr()), static_cast<size_t>(PyBytes_Size(bytes.ptr()))};
}

std::string Repr(nb::handle object) {
  constexpr size_t kLongest = 80;
  const std::string text = nb::repr(object).c_str();
  return text.size() <= kLongest ? text : text.substr(0, kLongest) + "...";
}

int Choose(nb::handle object, nb::handle choices, const char* purpose) {
  if (!nb::cast<bool>(choices.attr("__contains__")(object))) {
    FailArgument(std::string(purpose) + " cannot be " + Repr(object) + ", only one of " +
                 nb::repr(choices).c_str());
  }
  return nb::cast<int>(choices.attr("index")(object));
}

std::string NameOf(const std::type_info& type) {
  const std::unique_ptr<char, void (*)(void*)> full(
      abi::__cxa_demangle(type.name(), nullptr, nullptr, nullptr), std::free);
  if (full == nullptr) {
    throw std::bad_alloc();
  }
  const std::string_view name = full.get();
  return std::string(name.substr(name.rfind(':') + 1));
}

}  // namespace tenon::python

// NOLINTNEXTLINE(performance-unnecessary-value-param): the macro declares the parameter
NB_MODULE(_core, module) {
  namespace python = tenon::python;
  python::ImportNumPy();
  // Programs keep engines in globals until they exit, which is no leak.
  nanobind::set_leak_warnings(false);
  nanobind::register_exception_translator(python::TranslateError);
  python::BindNetwork(module);
  python::BindEngine(module);
  python::BindContext(module);
  module.def("copy_array", python::CopyArray);
  module.def("copy_if_alike", python::CopyIfAlike, nanobind::arg().none(), nanobind::arg().none());
  module.def("version", tenon::Version);
  module.def("list_backends", [](const std::vector<std::filesystem::path>& directories) {
    return python::Report(tenon::ListBackends(directories));
  });
}
