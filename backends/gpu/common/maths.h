#pragma once

#include <string_view>

namespace tenon::gpu {

/// The functions that every kernel may call, in the language of source.h.
std::string_view MathsLibrary();

}  // namespace tenon::gpu
