#include "files.h"

#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <memory>

namespace tenon::cli {
namespace {

struct CloseFile {
  void operator()(std::FILE* file) const { std::fclose(file); }
};

using File = std::unique_ptr<std::FILE, CloseFile>;

/// On failure, `errno` says why.
bool WriteAll(const std::filesystem::path& path, std::string_view bytes) {
  File file(std::fopen(path.c_str(), "wb"));
  return file != nullptr &&
         std::fwrite(bytes.data(), 1, bytes.size(), file.get()) == bytes.size() &&
         std::fclose(file.release()) == 0;
}

bool ReplaceAll(const std::filesystem::path& path, std::string_view bytes) {
  const std::filesystem::path partial = path.parent_path() / Format(".tenon-{}.partial", getpid());
  if (WriteAll(partial, bytes) && std::rename(partial.c_str(), path.c_str()) == 0) {
    return true;
  }
  const int cause = errno;
  std::remove(partial.c_str());
  errno = cause;
  return false;
}

}  // namespace

std::string ReadFile(const std::filesystem::path& path) {
  const File file(std::fopen(path.c_str(), "rb"));
  std::string bytes;
  std::array<char, 65536> block{};
  while (file != nullptr && std::feof(file.get()) == 0 && std::ferror(file.get()) == 0) {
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

void WriteFile(const std::filesystem::path& path, std::string_view bytes) {
  // Renaming would replace a link, a pipe or a device, and not write to it.
  std::error_code ignored;
  const auto status = std::filesystem::symlink_status(path, ignored);
  const bool in_place = exists(status) && !is_regular_file(status);
  if (!(in_place ? WriteAll(path, bytes) : ReplaceAll(path, bytes))) {
    const char* cause = std::strerror(errno);
    Fail("{}: cannot write the file: {}; check the folder, its permissions and its free space",
         path.string(), cause);
  }
}

}  // namespace tenon::cli
