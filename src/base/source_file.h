// A model's file outlives `Load`, as weights are read from it when they are packed. Another program
// may write to it at any time, so those reads go through the descriptor, which no truncation can
// turn into a signal, and each is checked.
//
// Hashing all of the file at the start would be too slow. So a block's first read is checked by the
// file's size and times, and gives it a checksum. That decides from then on, as times also move for
// `touch` or `chown`, and may stay for a write through a mapping.
#pragma once

#include <sys/stat.h>

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <mutex>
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
  /// Each has a checksum. Smaller ones would take more memory, and larger ones longer at a read's
  /// ends.
  static constexpr size_t kBlockBytes = size_t{4} << 10;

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

  /// These throw `Io` if the file has changed.
  void RequireUnchanged() const;
  void Read(size_t offset, std::span<std::byte> target) const;
  Digest ContentDigest(ThreadPool& pool) const;
  /// The same for a part, which is not read if its digest is known.
  Digest DigestOfPart(size_t offset, size_t size, ThreadPool& pool) const;

  /// What tells this version of the file from any other, in any process. There is none for a file
  /// in memory, or on a file system that does not stamp every write.
  std::optional<Digest> Stamp() const;
  /// The checksums and the digests so far, which hold for as long as the file has this stamp. Empty
  /// unless they are more than the `saved_bytes` of an earlier result.
  std::vector<std::byte> SaveDigests(size_t saved_bytes) const;
  void Recall(std::span<const std::byte> saved) const;

 private:
  struct Part {
    uint64_t offset;
    uint64_t size;
    Digest digest;
  };

  /// A read's target, between the rest of its first block and that of its last.
  using Parts = std::array<std::span<std::byte>, 3>;

  bool IsOpenAs(int descriptor) const;
  /// Whether the file's size and times show that nothing has been written to it.
  bool LooksUnchanged(int descriptor) const;
  /// Fills the parts in turn with what is there now, and returns whether the file looks unchanged
  /// after that.
  bool Fetch(size_t offset, const Parts& parts) const;
  /// Gives a block a checksum, or checks it against the one that it has.
  void Check(size_t block, std::span<const std::byte> bytes, bool looks_unchanged) const;
  [[noreturn]] void FailAsChanged() const;
  Digest DigestByReads(size_t start, size_t bytes, ThreadPool& pool) const;

  std::string path_;
  std::optional<Descriptor> descriptor_;
  struct stat opened_{};
  /// By block. Zero for one that has not been read.
  mutable std::vector<std::atomic<uint64_t>> checksums_;
  std::vector<std::byte> contents_;
  /// Whether writes through older mappings have been made to stamp the file, and whether that
  /// failed.
  mutable std::atomic<bool> is_synchronized_{false};
  mutable std::atomic<bool> has_unstamped_parts_{false};
  mutable std::mutex mutex_;
  /// By offset and size.
  mutable std::map<std::pair<uint64_t, uint64_t>, Digest> digests_;
};

/// Throws for the error in `errno`: "cannot ACTION the file", with the cause and the remedy.
[[noreturn]] void FailOnFile(const char* action);

}  // namespace tenon
