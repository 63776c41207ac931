// A reader wants a file as one span, and skips most of it. A mapping would give that, but another
// program could then change bytes that have been verified, or raise `SIGBUS` by shortening the
// file. So the span is the process's own memory, and its parts are read as the reader asks for
// them.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "base/source_file.h"

namespace tenon {

/// For one thread at a time.
class PartialCopy {
 public:
  /// `file` is not in memory, and outlives this.
  explicit PartialCopy(const SourceFile& file);
  PartialCopy(const PartialCopy&) = delete;
  PartialCopy& operator=(const PartialCopy&) = delete;
  ~PartialCopy();

  /// Zeros, which take no memory, wherever nothing has been fetched.
  std::span<const std::byte> Bytes() const { return bytes_; }
  /// Reads these bytes unless it has done so, as far as they are within the file. Throws `Io` if
  /// that has changed.
  void Fetch(size_t offset, size_t size) {
    const size_t block = offset / SourceFile::kBlockBytes;
    if (offset >= bytes_.size() ||
        size > SourceFile::kBlockBytes - offset % SourceFile::kBlockBytes || !is_fetched_[block]) {
      FetchBlocks(offset, size);
    }
  }

 private:
  void FetchBlocks(size_t offset, size_t size);
  void MakeWritable(size_t start, size_t end);

  const SourceFile& file_;
  /// Memory counts against a process's limits once it is writable, which it becomes in such chunks.
  size_t chunk_bytes_;
  std::vector<bool> is_writable_;
  /// By block.
  std::vector<bool> is_fetched_;
  std::span<std::byte> bytes_;
};

}  // namespace tenon
