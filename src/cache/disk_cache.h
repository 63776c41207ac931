#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>

#include "base/digest.h"

namespace tenon {

/// Bytes that stay where they are while `data` has an owner.
struct SharedBytes {
  std::shared_ptr<const std::byte> data;
  size_t size = 0;

  std::span<const std::byte> View() const { return {data.get(), size}; }
};

/// A folder of entries, a file each, which any number of processes may use at once with no lock.
/// docs/start-up.md has the format. Every fault is a miss. One thread at a time may call it.
class DiskCache {
 public:
  DiskCache(const std::filesystem::path& folder, size_t max_bytes, ThreadPool& pool);

  size_t MaxBytes() const { return max_bytes_; }
  /// The entry's bytes, mapped and checked, or null.
  std::shared_ptr<const std::byte> Find(const Digest& key, size_t bytes);
  /// Writes an entry, and returns it mapped, or null if that cannot be done.
  std::shared_ptr<const std::byte> Store(const Digest& key, std::span<const std::byte> bytes);

  /// A record is an entry whose size is not known, and whose contents may be replaced.
  SharedBytes FindRecord(const Digest& key);
  void StoreRecord(const Digest& key, std::span<const std::byte> bytes);

 private:
  /// Asked of the first file, for all.
  bool StampsWrites(int descriptor);
  /// Deletes entries until the folder is within its bound, with `name` in place of any other file
  /// of that name. Returns false if it cannot be.
  bool MakeRoom(const std::string& name) const;
  void SetInUse(const std::string& name, bool is_in_use);

  std::filesystem::path folder_;
  size_t max_bytes_;
  ThreadPool& pool_;
  std::optional<bool> stamps_writes_;
  /// These are not deleted for others, or a model above the bound would never find any of its own.
  std::set<std::string, std::less<>> in_use_;
};

}  // namespace tenon
