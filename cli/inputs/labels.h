#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tenon::cli {

/// One label from each line of UTF-8 text. A blank line is a class without a name, except at the
/// end of the file.
std::vector<std::string> ParseLabels(std::string_view text);

}  // namespace tenon::cli
