// What a warm start needs of a model, besides its large packings, in one record of the disk cache:
// the packings that are too small for a file each, and the digests of the parts of the model's
// files, from which keys are made. The record is found by the files' stamps, which any write moves.
#pragma once

#include <map>
#include <memory>
#include <span>
#include <vector>

#include "base/source_file.h"
#include "cache/disk_cache.h"

namespace tenon {

class Bundle {
 public:
  /// Tells each file the digests that the cache has for it. Returns null if none has a stamp.
  static std::unique_ptr<Bundle> Open(DiskCache& disk,
                                      std::span<const std::shared_ptr<const SourceFile>> files);

  /// Null if the bundle has no such item.
  std::shared_ptr<const std::byte> Find(const Digest& key, size_t bytes);
  /// Returns false if the bundle is full.
  bool Add(const Digest& key, SharedBytes bytes);
  /// Writes the record again, if there are new items or digests.
  void Store();

 private:
  /// The record is a count of these, the list of them in order of their keys, and the bytes.
  struct Item {
    Digest key;
    uint64_t offset;
    uint64_t size;
  };
  struct StampedFile {
    const SourceFile* file;
    /// The key of its digests.
    Digest stamp;
  };

  Bundle(DiskCache& disk, std::vector<StampedFile> files);
  SharedBytes Use(const Digest& key);
  SharedBytes BytesOf(const Item& item) const;
  void Write() const;

  DiskCache& disk_;
  std::vector<StampedFile> files_;
  Digest key_;
  SharedBytes record_;
  std::span<const Item> items_;
  /// By item.
  std::vector<bool> is_used_;
  std::map<Digest, SharedBytes> added_;
  /// What is left for packings, after those in use.
  size_t room_;
};

}  // namespace tenon
