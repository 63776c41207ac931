#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace tenon {

/// Use this for `folder / name`: libstdc++'s operator crashes if an allocation fails while it
/// extends a path of one part.
inline std::string PathIn(std::string folder, std::string_view name) {
  if (!folder.empty() && folder.back() != '/') {
    folder += '/';
  }
  return folder.append(name);
}

/// The same place, wherever the process moves to later.
inline std::string AbsolutePath(const std::filesystem::path& path) {
  std::error_code error;
  return path.is_absolute() ? path.native()
                            : PathIn(std::filesystem::current_path(error), path.native());
}

}  // namespace tenon
