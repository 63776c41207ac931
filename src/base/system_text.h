// Reading the small text files in which the kernel describes the machine.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace tenon {

/// Empty if it cannot be read.
std::string ReadText(const std::string& file);

/// Removes what comes before the next `separator`, and that too, and returns the former.
std::string_view TakeUpTo(std::string_view& text, char separator);

/// Zero unless the text starts with a number.
int64_t NumberIn(std::string_view text);

}  // namespace tenon
