// Python's keywords as options, row by row of the tables.
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "reports.h"
#include "tenon/option_table.h"

namespace tenon::python {
namespace {

template <class T>
T ToEntry(nb::handle value) {
  if constexpr (std::is_same_v<T, Shape>) {
    return ToShape(value);
  } else {
    const bool is_index = std::is_same_v<T, DeviceChoice> && nb::isinstance<nb::int_>(value);
    return T{is_index ? Repr(value) : FromText(value)};
  }
}

/// Leaves `option` as it is if its keyword was not given.
template <class T>
void Read(const nb::dict& keywords, T& option, const OptionInfo& info) {
  if (!keywords.contains(info.name)) {
    return;
  }
  const nb::object value = keywords[info.name];
  if constexpr (std::is_same_v<T, std::filesystem::path>) {
    option = value.is_none() ? T() : Convert<T>(value, info.name);
  } else if constexpr (std::is_same_v<T, std::string>) {
    option = FromText(value);
  } else if constexpr (requires { typename T::mapped_type; }) {
    if (!nb::hasattr(value, "items")) {
      FailArgument(std::string(info.name) + " must be a mapping, and is " + Repr(value));
    }
    for (const nb::handle item : value.attr("items")()) {
      option[FromText(item[0])] = ToEntry<typename T::mapped_type>(item[1]);
    }
  } else if (nb::isinstance<nb::str>(value)) {
    // A string is a sequence too, but never the one that was meant.
    FailArgument(std::string(info.name) + " cannot be the string " + Repr(value));
  } else {
    option = Convert<T>(value, info.name);
  }
}

}  // namespace

LoadOptions ToLoadOptions(const nb::dict& keywords) {
  LoadOptions options;
  ForEachLoadOption([&](const OptionInfo& info, auto& option) { Read(keywords, option, info); },
                    options);
  return options;
}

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
