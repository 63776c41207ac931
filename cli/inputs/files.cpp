#include "inputs/files.h"

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <memory>

namespace tenon::cli {

std::string ReadFile(const std::filesystem::path& path, size_t enough) {
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(path.c_str(), "rb"),
                                                             std::fclose);
  std::string bytes;
  std::array<char, 65536> block{};
  while (file != nullptr && bytes.size() < enough && std::feof(file.get()) == 0 &&
         std::ferror(file.get()) == 0) {
    bytes.append(block.data(), std::fread(block.data(), 1, block.size(), file.get()));
  }
  if (file == nullptr || std::ferror(file.get()) != 0) {
    const char* cause = std::strerror(errno);
    Fail("{}: cannot read the file: {}; check the path and its permissions", path.string(), cause);
  }
  if (bytes.empty()) {
    Fail("{}: the file is empty; save or download it again", path.string());
  }
  if (bytes.starts_with("version https://git-lfs.")) {
    Fail("{}: this is a Git LFS pointer, not the file itself; fetch it with 'git lfs pull'",
         path.string());
  }
  return bytes;
}

}  // namespace tenon::cli
