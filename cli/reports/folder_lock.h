// Makes processes take turns with a folder.
#pragma once

#include <filesystem>

namespace tenon::cli {

/// An advisory lock, which ends with its process. It does nothing where a folder cannot be locked.
class FolderLock {
 public:
  enum class Use { Read, Write };

  /// Waits for other holders, with a remark.
  FolderLock(const std::filesystem::path& folder, Use use);
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;
  ~FolderLock();

 private:
  int descriptor_;
};

}  // namespace tenon::cli
