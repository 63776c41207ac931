// Numbers and names as text. Everything that reaches the terminal passes through here, so that no
// name from a model or a file can send it a control sequence.
#pragma once

#if __has_include(<fmt/base.h>)
#include <fmt/base.h>
#else
#include <fmt/core.h>
#endif

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tenon/error.h"

namespace tenon::cli {

/// fmt's `vformat`, compiled once.
std::string Render(fmt::string_view pattern, fmt::format_args arguments);

template <class... Args>
std::string Format(fmt::format_string<Args...> pattern, Args&&... arguments) {
  return Render(pattern, fmt::make_format_args(arguments...));
}

template <class... Args>
[[noreturn]] void Fail(fmt::format_string<Args...> pattern, Args&&... arguments) {
  throw Error(ErrorCode::InvalidArgument, Format(pattern, std::forward<Args>(arguments)...));
}

/// Refuses `work`, such as "making the input", for --max-memory-bytes.
[[noreturn]] void FailAtMemoryLimit(std::string_view work, size_t limit);

std::string Join(const std::vector<std::string>& items, std::string_view separator = ", ");

/// Joins what `describe` makes of each item.
std::string JoinEach(const auto& items, const auto& describe, std::string_view separator = ", ") {
  std::vector<std::string> texts(items.size());
  std::ranges::transform(items, texts.begin(), describe);
  return Join(texts, separator);
}

std::vector<std::string> Split(std::string_view text, char separator);
/// Without the white space at either end.
std::string_view Trim(std::string_view text);

/// Nothing unless the whole text is one finite number.
template <class Number>
std::optional<Number> ParseNumber(std::string_view text) {
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  const bool is_valid = error == std::errc() && end == text.data() + text.size();
  return is_valid && std::isfinite(number) ? std::optional(number) : std::nullopt;
}

/// Empty unless the whole text is numbers with commas between them.
std::vector<double> ParseNumbers(std::string_view text);

/// "1 input", "2 inputs".
std::string Counted(size_t count, std::string_view noun);
/// "512 B", "1.5 MiB".
std::string FormatBytes(size_t bytes);

/// Writes the bytes of control characters, and bytes that are not UTF-8, as "\x1b".
std::string Escape(std::string_view text);
/// Text that is longer than `bytes` loses its middle, as names in models differ at both ends.
std::string Shorten(std::string_view text, size_t bytes);
/// The terminal columns that `Escape(text)` takes.
size_t DisplayWidth(std::string_view text);

/// Prints one line of a result, escaped.
void PrintLine(std::string_view line = {});
/// Prints a document whose own format has escaped it already.
void PrintDocument(std::string_view document);
/// Throws if any of the result could not be written.
void FinishPrinting();
/// Prints an error or a remark to standard error.
void PrintMessage(std::string_view message);
/// Draws a bar on standard error: over the last one on a terminal, and elsewhere only when full.
void PrintProgress(std::string_view title, int done, int total);

}  // namespace tenon::cli
