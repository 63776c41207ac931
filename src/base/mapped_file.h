#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>
#include <vector>

namespace tenon {

/// A whole file's bytes, read-only. A file that cannot be mapped, such as a pipe, is read instead.
class MappedFile {
 public:
  /// With `copy`, any file is read. Throws `Io` with the cause and the remedy. The caller adds the
  /// file's name.
  explicit MappedFile(const std::filesystem::path& path, bool copy = false);
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  std::span<const std::byte> Bytes() const { return bytes_; }

  /// Takes the pages of `part`, and those near it, out of the process's memory. They stay readable,
  /// also to a thread that is reading them now: the next access maps them again.
  void DropPages(std::span<const std::byte> part) const noexcept;
  /// For a reader that takes a few bytes from many places: a fault may map 2 MiB, so that would
  /// soon bring in the whole file. Every few places, this drops all its pages.
  void NoteGlance(const void* place) const noexcept;

 private:
  std::span<const std::byte> bytes_;
  /// Null if the file was read into `contents_`.
  void* mapping_ = nullptr;
  std::vector<std::byte> contents_;
  /// The huge page of the latest glance, and how many have followed one another.
  mutable std::atomic<uintptr_t> glanced_page_{0};
  mutable std::atomic<unsigned> glanced_pages_{0};
};

}  // namespace tenon
