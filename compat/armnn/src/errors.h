#pragma once

#include <sstream>

#include "armnn/Exceptions.hpp"
#include "tenon/error.h"

namespace armnn::detail {

template <class Thrown, class... Parts>
[[noreturn, gnu::noinline]] void Throw(const Parts&... parts) {
  std::ostringstream text;
  (text << ... << parts);
  throw Thrown(text.str());
}

template <class Thrown = InvalidArgumentException, class... Parts>
void Require(bool holds, const Parts&... parts) {
  if (!holds) {
    Throw<Thrown>(parts...);
  }
}

/// Runs `action`. Tenon's errors leave it as Arm NN's, with `Refusal` for what is wrong or
/// unsupported.
template <class Refusal, class Action>
auto Translated(const Action& action) {
  using enum tenon::ErrorCode;
  try {
    return action();
  } catch (const tenon::Error& error) {
    const tenon::ErrorCode code = error.Code();
    Require<FileNotFoundException>(code != Io, error.what());
    Require<Refusal>(code != InvalidArgument && code != InvalidModel && code != Unsupported,
                     error.what());
    throw RuntimeException(error.what());
  }
}

}  // namespace armnn::detail
