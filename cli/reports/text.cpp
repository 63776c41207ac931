#define FMT_HEADER_ONLY
#include "reports/text.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <cwchar>
#include <cwctype>

namespace tenon::cli {
namespace {

/// Unicode's directional overrides count as printable, but can reorder the rest of a line.
bool IsHarmless(wchar_t character) {
  const bool reorders =
      (character >= 0x202A && character <= 0x202E) || (character >= 0x2066 && character <= 0x2069);
  return std::iswprint(character) != 0 && !reorders;
}

struct Escaped {
  std::string text;
  size_t width = 0;
};

Escaped EscapeAndMeasure(std::string_view text) {
  Escaped escaped;
  while (!text.empty()) {
    std::mbstate_t state{};
    wchar_t character = 0;
    const size_t length = std::mbrtowc(&character, text.data(), text.size(), &state);
    if (length > 0 && length <= text.size() && IsHarmless(character)) {
      escaped.text += text.substr(0, length);
      escaped.width += std::max(wcwidth(character), 0);
      text.remove_prefix(length);
    } else {
      escaped.text += Format("\\x{:02x}", static_cast<unsigned char>(text.front()));
      escaped.width += 4;
      text.remove_prefix(1);
    }
  }
  return escaped;
}

[[noreturn]] void FailToPrint() {
  Fail("cannot write to standard output: {}", std::strerror(errno));
}

}  // namespace

std::string Render(fmt::string_view pattern, fmt::format_args arguments) {
  return fmt::vformat(pattern, arguments);
}

void FailAtMemoryLimit(std::string_view work, size_t limit) {
  throw Error(ErrorCode::OutOfMemory,
              Format("{} would pass the memory limit of {}; raise --max-memory-bytes", work,
                     FormatBytes(limit)));
}

std::string Join(const std::vector<std::string>& items, std::string_view separator) {
  return fmt::to_string(fmt::join(items, separator));
}

std::vector<std::string> Split(std::string_view text, char separator) {
  std::vector<std::string> parts(1);
  for (const char character : text) {
    if (character == separator) {
      parts.emplace_back();
    } else {
      parts.back() += character;
    }
  }
  return parts;
}

std::string_view Trim(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
  return text.substr(0, text.find_last_not_of(" \t\r\n") + 1);
}

std::vector<double> ParseNumbers(std::string_view text) {
  std::vector<double> numbers;
  for (const std::string& part : Split(text, ',')) {
    const std::optional<double> number = ParseNumber<double>(part);
    if (!number) {
      return {};
    }
    numbers.push_back(*number);
  }
  return numbers;
}

std::string Counted(size_t count, std::string_view noun) {
  return Format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string FormatBytes(size_t bytes) {
  constexpr double kKibibyte = 1024;
  const auto size = static_cast<double>(bytes);
  if (size < kKibibyte) {
    return Format("{} B", bytes);
  }
  if (size < kKibibyte * kKibibyte) {
    return Format("{:.1f} KiB", size / kKibibyte);
  }
  return Format("{:.1f} MiB", size / (kKibibyte * kKibibyte));
}

std::string Escape(std::string_view text) {
  return EscapeAndMeasure(text).text;
}

std::string Shorten(std::string_view text, size_t bytes) {
  if (text.size() <= bytes) {
    return std::string(text);
  }
  const auto character_start = [&](size_t at) {
    for (int step = 0; step < 3 && at > 0 && (text[at] & 0xC0) == 0x80; ++step) {
      --at;
    }
    return at;
  };
  return Format("{}...{}", text.substr(0, character_start(bytes / 3)),
                text.substr(character_start(text.size() - bytes / 2)));
}

size_t DisplayWidth(std::string_view text) {
  return EscapeAndMeasure(text).width;
}

void PrintLine(std::string_view line) {
  PrintDocument(Escape(line) + "\n");
}

void PrintDocument(std::string_view document) {
  if (std::fwrite(document.data(), 1, document.size(), stdout) != document.size()) {
    FailToPrint();
  }
}

void FinishPrinting() {
  if (std::fflush(stdout) != 0) {
    FailToPrint();
  }
}

void PrintMessage(std::string_view message) {
  // Later lines are indented, so a line break in a name cannot pass for another message.
  const std::string text = JoinEach(Split(message, '\n'), Escape, "\n  ");
  std::fputs(Format("tenon: {}\n", text).c_str(), stderr);
}

void PrintProgress(std::string_view title, int done, int total) {
  constexpr int kWidth = 40;
  const bool is_terminal = isatty(STDERR_FILENO) != 0;
  if (is_terminal || done == total) {
    const std::string bar(kWidth * done / std::max(total, 1), '#');
    std::fputs(Format("{}{} [{:<{}}] {}/{}{}", is_terminal ? "\r" : "", title, bar, kWidth, done,
                      total, done == total ? "\n" : "")
                   .c_str(),
               stderr);
  }
}

}  // namespace tenon::cli
