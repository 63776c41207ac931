#pragma once

#include <string_view>

#include "tenon/export.h"

namespace tenon {

/// The version of the library in use, as "major.minor.patch".
TENON_API std::string_view Version();

}  // namespace tenon
