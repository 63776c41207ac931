#include "gpu/common/expansion.h"

#include <algorithm>
#include <span>
#include <vector>

namespace tenon::gpu {
namespace {

using Lines = std::span<const std::string_view>;

size_t IndentOf(std::string_view line) {
  return std::min(line.find_first_not_of(' '), line.size());
}

/// Removes what comes before the next `separator`, and that too, and returns the former.
std::string_view Take(std::string_view& text, char separator) {
  const std::string_view part = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(part.size() + 1, text.size()));
  return part;
}

void Substitute(std::string_view line, const Variables& variables, std::string& result) {
  for (size_t open = 0; (open = line.find('<')) != std::string_view::npos;) {
    const size_t close = line.find('>', open);
    const auto found = close == std::string_view::npos
                           ? variables.end()
                           : variables.find(line.substr(open + 1, close - open - 1));
    result += line.substr(0, open);
    result += found != variables.end() ? found->second : "<";
    line.remove_prefix((found != variables.end() ? close : open) + 1);
  }
  result.append(line).append("\n");
}

void ExpandLines(Lines lines, Variables& variables, std::string& result);

void ExpandDirective(std::string_view directive, Lines body, Variables& variables,
                     std::string& result) {
  const std::string_view keyword = Take(directive, ' ');
  const std::string name(Take(directive, ' '));
  if (keyword != "@each") {
    if ((variables.at(name) != "0") == (keyword == "@if")) {
      ExpandLines(body, variables, result);
    }
    return;
  }
  const int count = std::stoi(variables.at(std::string(directive)));
  for (int index = 0; index < count; ++index) {
    variables[name] = std::to_string(index);
    ExpandLines(body, variables, result);
  }
  variables.erase(name);
}

void ExpandLines(Lines lines, Variables& variables, std::string& result) {
  while (!lines.empty()) {
    const size_t indent = IndentOf(lines.front());
    std::string_view line = lines.front().substr(indent);
    lines = lines.subspan(1);
    if (!line.starts_with('@')) {
      Substitute(line, variables, result);
      continue;
    }
    const std::string_view directive = Take(line, ':');
    Lines body(&line, 1);
    if (line.empty()) {
      const auto end = std::ranges::find_if(
          lines, [&](std::string_view next) { return IndentOf(next) <= indent; });
      body = {lines.begin(), end};
      lines = {end, lines.end()};
    }
    ExpandDirective(directive, body, variables, result);
  }
}

}  // namespace

std::string Expand(std::string_view text, const Variables& variables) {
  std::vector<std::string_view> lines;
  while (!text.empty()) {
    lines.push_back(Take(text, '\n'));
  }
  Variables scope = variables;
  std::string result;
  ExpandLines(lines, scope, result);
  return result;
}

}  // namespace tenon::gpu
