// A model's file outlives `Load`, as weights are read from it when they are packed. Another program
// may write to it at any time, so those reads go through the descriptor, which no truncation can
// turn into a signal, and each is checked.
//
// While the file's times are as they were, that is the whole check. Hashing all of it at the start
// would be too slow, so each block gets a checksum when it is first read. Once the times have
// moved, as they also do for `touch` or `chown`, the checksums decide.
#pragma once

#include <sys/stat.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/digest.h"
#include "base/file_descriptor.h"

namespace tenon {

/// A file as it was when it was opened. Any thread may use it.
class SourceFile {
 public:
  /// Reads the file into memory if `copy` is set, or if it is small, a pipe, or cannot be checked
  /// later. Throws `Io` with the cause and the remedy. The caller adds the file's name.
  SourceFile(const std::filesystem::path& path, bool copy);
  SourceFile(const SourceFile&) = delete;
  SourceFile& operator=(const SourceFile&) = delete;
  ~SourceFile();

  size_t Size() const { return IsInMemory() ? contents_.size() : opened_.st_size; }
  bool IsInMemory() const { return !descriptor_.has_value(); }
  /// Only for a file in memory.
  std::span<const std::byte> Contents() const { return contents_; }
  /// Only for one that is not.
  int DescriptorNumber() const { return descriptor_->Number(); }

  /// These throw `Io` if the file has changed.
  void RequireUnchanged() const;
  void Read(size_t offset, std::span<std::byte> target) const;
  Digest ContentDigest(ThreadPool& pool) const;

 private:
  bool IsOpenAs(int descriptor) const;
  /// Whether the file's size and times show that nothing has been written to it.
  bool LooksUnchanged(int descriptor) const;
  /// Reads what is there now, and returns whether the file looks unchanged after that.
  bool Fetch(size_t offset, std::span<std::byte> target) const;
  /// Gives a block a checksum, or checks it against the one that it has.
  void Check(size_t block, std::span<const std::byte> bytes, bool looks_unchanged) const;
  [[noreturn]] void FailAsChanged() const;

  std::string path_;
  std::optional<Descriptor> descriptor_;
  struct stat opened_{};
  /// By block. Zero for one that has not been read.
  mutable std::vector<std::atomic<uint64_t>> checksums_;
  std::vector<std::byte> contents_;
};

/// Throws for the error in `errno`: "cannot ACTION the file", with the cause and the remedy.
[[noreturn]] void FailOnFile(const char* action);

}  // namespace tenon
