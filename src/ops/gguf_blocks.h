#pragma once

#include <cstdint>
#include <string_view>

namespace tenon {

/// The elements in one block of a format of `ops::DequantizePacked`. Throws `Unsupported` for any
/// other name.
int64_t ElementsInBlock(std::string_view format);

}  // namespace tenon
