#pragma once

#include <string>
#include <string_view>

namespace tenon {

/// What a file that is no model seems to be, and what to do about it.
std::string DescribeForeignFile(std::string_view contents);

}  // namespace tenon
