// A cache entry's key is a digest of a weight's bytes. So that a warm start need not read them, the
// cache also keeps the digests of a file's parts, under a stamp that any write to the file changes.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "base/source_file.h"
#include "tenon/backend/queue.h"

namespace tenon {

class FileDigests {
 public:
  /// Tells each file the digests that the cache has for it.
  FileDigests(EngineCache& cache, std::span<const std::shared_ptr<const SourceFile>> files);

  /// Keeps those that have been taken since.
  void Store();

 private:
  struct Record {
    const SourceFile* file;
    std::string key;
    size_t stored_parts;
  };

  EngineCache& cache_;
  std::vector<Record> records_;
};

}  // namespace tenon
