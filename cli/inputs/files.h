#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "reports/text.h"

namespace tenon::cli {

/// Reads a file or a pipe to its end, or until it has at least `enough` bytes. Throws for one that
/// is empty or a Git LFS pointer.
std::string ReadFile(const std::filesystem::path& path, size_t enough = std::string::npos);

/// Returns `parse(bytes)`, and puts the file's name in front of any error.
template <class Parse>
auto ParseFile(const std::filesystem::path& path, const Parse& parse) {
  const std::string bytes = ReadFile(path);
  try {
    return parse(std::string_view(bytes));
  } catch (const Error& error) {
    throw Error(error.Code(), Format("{}: {}", path.string(), error.what()));
  }
}

}  // namespace tenon::cli
