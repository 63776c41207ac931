// Throwing errors, and adding to them on the way up.
#pragma once

#include <new>
#include <string>

#include "base/format.h"
#include "tenon/error.h"

namespace tenon {

[[noreturn]] void Throw(ErrorCode code, const std::string& message);

template <class... Args>
[[noreturn, gnu::cold, gnu::noinline]] void Fail(ErrorCode code, Pattern<Args...> pattern,
                                                 const Args&... arguments) {
  Throw(code, Format<Args...>(pattern, arguments...));
}

/// Throws `InvalidArgument` unless the condition holds. Only then is the message formatted.
template <class... Args>
void Require(bool condition, Pattern<Args...> pattern, const Args&... arguments) {
  if (!condition) [[unlikely]] {
    Fail<Args...>(ErrorCode::InvalidArgument, pattern, arguments...);
  }
}

/// Throws `Unsupported` unless the condition holds.
template <class... Args>
void RequireSupported(bool condition, Pattern<Args...> pattern, const Args&... arguments) {
  if (!condition) [[unlikely]] {
    Fail<Args...>(ErrorCode::Unsupported, pattern, arguments...);
  }
}

/// Runs `action`. If it fails, the error's message gains `where()` and a colon in front.
template <class Action, class Where>
decltype(auto) WithContext(const Action& action, const Where& where) {
  try {
    return action();
  } catch (const Error& error) {
    Fail(error.Code(), "{}: {}", where(), error.what());
  } catch (const std::bad_alloc&) {
    Fail(ErrorCode::OutOfMemory, "{}: out of memory", where());
  }
}

}  // namespace tenon
