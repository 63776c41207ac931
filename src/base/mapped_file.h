#pragma once

#include <cstddef>
#include <filesystem>
#include <span>
#include <vector>

namespace tenon {

/// A whole file's bytes, read-only. A file that cannot be mapped, such as a pipe, is read instead.
class MappedFile {
 public:
  /// Throws `Io` with the cause and the remedy. The caller adds the file's name.
  explicit MappedFile(const std::filesystem::path& path);
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  std::span<const std::byte> Bytes() const { return bytes_; }

  /// Takes the pages of `part`, and those near it, out of the process's memory. They stay readable,
  /// also to a thread that is reading them now: the next access maps them again.
  void DropPages(std::span<const std::byte> part) const noexcept;

 private:
  std::span<const std::byte> bytes_;
  /// Null if the file was read into `contents_`.
  void* mapping_ = nullptr;
  std::vector<std::byte> contents_;
};

}  // namespace tenon
