#include "base/system_text.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "base/file_descriptor.h"

namespace tenon {

/// Streams would set up a locale, which a small model's start notices.
std::string ReadText(const std::string& file) {
  const Descriptor descriptor(open(file.c_str(), O_RDONLY | O_CLOEXEC));
  std::string text;
  std::array<char, 512> chunk{};
  while (descriptor.Number() >= 0) {
    const ssize_t count = read(descriptor.Number(), chunk.data(), chunk.size());
    if (count <= 0) {
      break;
    }
    text.append(chunk.data(), count);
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
