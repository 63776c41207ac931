#pragma once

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

}  // namespace tenon
