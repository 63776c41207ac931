// Text formatting through fmt. Only its light header is included here; format.cpp compiles the rest
// once, which keeps builds quick and the library free of a run-time dependency.
#pragma once

#if __has_include(<fmt/base.h>)
#include <fmt/base.h>
#else
#include <fmt/core.h>
#endif

#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

namespace tenon {

namespace format_detail {

/// Anything with a `ToString` is formatted by it.
template <class T>
decltype(auto) Printable(const T& value) {
  if constexpr (requires { ToString(value); }) {
    return ToString(value);
  } else {
    return value;
  }
}

std::string Render(fmt::string_view pattern, fmt::format_args arguments);

template <class... Args>
std::string RenderValues(fmt::string_view pattern, const Args&... arguments) {
  return Render(pattern, fmt::make_format_args(arguments...));
}

}  // namespace format_detail

/// A format string that is checked against its arguments at compile time.
template <class... Args>
using Pattern =
    fmt::format_string<decltype(format_detail::Printable(std::declval<const Args&>()))...>;

template <class... Args>
std::string Format(Pattern<Args...> pattern, const Args&... arguments) {
  return format_detail::RenderValues(pattern, format_detail::Printable(arguments)...);
}

/// "1, 2, 3".
template <class Range>
std::string Join(const Range& items, std::string_view separator = ", ") {
  std::string text;
  bool first = true;
  for (const auto& item : items) {
    text += std::exchange(first, false) ? std::string_view() : separator;
    text += Format("{}", item);
  }
  return text;
}

}  // namespace tenon
