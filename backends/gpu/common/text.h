#pragma once

#if __has_include(<fmt/base.h>)
#include <fmt/base.h>
#else
#include <fmt/core.h>
#endif

#include <string>
#include <utility>

#include "tenon/error.h"

namespace tenon::gpu {

/// fmt's `vformat`, compiled once.
std::string Render(fmt::string_view pattern, fmt::format_args arguments);

template <class... Args>
std::string Format(fmt::format_string<Args...> pattern, Args&&... arguments) {
  return Render(pattern, fmt::make_format_args(arguments...));
}

template <class... Args>
[[noreturn]] void Fail(ErrorCode code, fmt::format_string<Args...> pattern, Args&&... arguments) {
  throw Error(code, Format(pattern, std::forward<Args>(arguments)...));
}

/// While a layer is being judged, the message becomes the reason why it is refused.
template <class... Args>
void RefuseUnless(bool condition, fmt::format_string<Args...> pattern, Args&&... arguments) {
  if (!condition) {
    Fail(ErrorCode::Unsupported, pattern, std::forward<Args>(arguments)...);
  }
}

}  // namespace tenon::gpu
