#pragma once

#include <string_view>

namespace tenon::gpu {

/// The functions that every kernel may call, in the language of source.h.
extern const std::string_view kMathsLibrary;

}  // namespace tenon::gpu
