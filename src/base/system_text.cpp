#include "base/system_text.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdio>

namespace tenon {

/// Streams would set up a locale, which a small model's start notices.
std::string ReadText(const std::filesystem::path& file) {
  std::string text;
  if (std::FILE* stream = std::fopen(file.c_str(), "re")) {
    std::array<char, 512> chunk{};
    while (const size_t count = std::fread(chunk.data(), 1, chunk.size(), stream)) {
      text.append(chunk.data(), count);
    }
    std::fclose(stream);
  }
  return text;
}

std::string_view TakeUpTo(std::string_view& text, char separator) {
  const std::string_view part = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(part.size() + 1, text.size()));
  return part;
}

int64_t NumberIn(std::string_view text) {
  int64_t number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number);
  return number;
}

}  // namespace tenon
