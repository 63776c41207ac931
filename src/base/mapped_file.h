#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "base/source_file.h"

namespace tenon {

/// A whole file's bytes, for a reader that skips most of them. It must not outlive `Load`: if the
/// file is shortened, touching a page that has gone raises `SIGBUS`.
class MappedFile {
 public:
  /// `file` is not in memory. `Bytes` is empty if its file system cannot map it.
  explicit MappedFile(const SourceFile& file);
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  std::span<const std::byte> Bytes() const { return bytes_; }

  /// For a reader that takes a few bytes from many places: a fault may map 2 MiB, so that would
  /// soon bring in the whole file. Every few places, this drops all its pages.
  void NoteGlance(const void* place) noexcept;

 private:
  std::span<std::byte> bytes_;
  /// The huge page of the latest glance, and how many have followed one another.
  uintptr_t glanced_page_ = 0;
  unsigned glanced_pages_ = 0;
};

}  // namespace tenon
