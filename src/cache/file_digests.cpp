#include "cache/file_digests.h"

#include <algorithm>

#include "base/build_identity.h"
#include "base/format.h"

namespace tenon {

FileDigests::FileDigests(EngineCache& cache,
                         std::span<const std::shared_ptr<const SourceFile>> files)
    : cache_(cache) {
  if (!cache.KeepsRecords()) {
    return;
  }
  for (const auto& file : files) {
    if (const std::optional<Digest> stamp = file->Stamp()) {
      const Digest digest = Combine({BuildIdentity(), *stamp});
      std::string key = Format("digests of {:016x}{:016x}", digest[0], digest[1]);
      const std::vector<std::byte> bytes = cache.FindRecord(key);
      std::vector<SourceFile::Part> parts(bytes.size() / sizeof(SourceFile::Part));
      std::copy_n(bytes.data(), parts.size() * sizeof(SourceFile::Part),
                  reinterpret_cast<std::byte*>(parts.data()));
      file->Remember(parts);
      records_.push_back({file.get(), std::move(key), parts.size()});
    }
  }
}

void FileDigests::Store() {
  for (Record& record : records_) {
    if (const auto parts = record.file->KnownParts(); parts.size() > record.stored_parts) {
      cache_.StoreRecord(record.key, std::as_bytes(std::span(parts)));
      record.stored_parts = parts.size();
    }
  }
}

}  // namespace tenon
