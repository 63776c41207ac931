#include "options.h"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "tenon/option_table.h"

namespace tenon::python {
namespace {

/// Leaves `option` as it is if its keyword was not given.
template <class T>
void Read(const nb::dict& keywords, T& option, const OptionInfo& info) {
  if (!keywords.contains(info.name)) {
    return;
  }
  const nb::object value = keywords[info.name];
  if constexpr (std::is_same_v<T, std::filesystem::path>) {
    option = value.is_none() ? T() : Convert<T>(value, info.name);
  } else if constexpr (std::is_enum_v<T>) {
    option = static_cast<T>(Choose(value, ToTuple(info.choices, ToText), info.name));
  } else if constexpr (requires { typename T::mapped_type; }) {
    if (!nb::hasattr(value, "items")) {
      FailArgument(std::string(info.name) + " must be a mapping, and is " + Repr(value));
    }
    for (const nb::handle item : value.attr("items")()) {
      const bool is_index = std::is_same_v<typename T::mapped_type, DeviceChoice> &&
                            nb::isinstance<nb::int_>(item[1]);
      option[FromText(item[0])] =
          typename T::mapped_type{is_index ? Repr(item[1]) : FromText(item[1])};
    }
  } else if (nb::isinstance<nb::str>(value)) {
    // A string is a sequence too, but never the one that was meant.
    FailArgument(std::string(info.name) + " cannot be the string " + Repr(value));
  } else {
    option = Convert<T>(value, info.name);
  }
}

}  // namespace

CompileOptions ToCompileOptions(const nb::dict& keywords) {
  CompileOptions options;
  ForEachOption([&](const OptionInfo& info, auto& option) { Read(keywords, option, info); },
                options);
  ThreadPoolOptions pool{options.threads};
  Read(keywords, pool.cores, {"cores"});
  options.thread_pool = std::make_shared<ThreadPool>(pool);
  return options;
}

void AddExtraOutputs(Network& network, const nb::dict& keywords) {
  std::vector<nb::object> names;
  Read(keywords, names, {"extra_outputs"});
  for (const nb::object& name : names) {
    network.AddOutput(FromText(name), network.FindTensor(FromText(name)));
  }
}

}  // namespace tenon::python
