#include "inputs/labels.h"

#include <algorithm>

#include "reports/text.h"

namespace tenon::cli {

std::vector<std::string> ParseLabels(std::string_view text) {
  if (text.find('\0') != std::string_view::npos) {
    Fail("this is UTF-16, or not text at all; save the labels as UTF-8, one on each line");
  }
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  text.remove_prefix(text.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0);

  std::vector<std::string> labels;
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
    labels.emplace_back(Trim(line));
    text.remove_prefix(line.size());
    text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<size_t>(text.size(), 1));
  }
  while (!labels.empty() && labels.back().empty()) {
    labels.pop_back();
  }
  return labels;
}

}  // namespace tenon::cli
