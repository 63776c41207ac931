#include "reports/folder_lock.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>

#include "reports/text.h"

namespace tenon::cli {

FolderLock::FolderLock(const std::filesystem::path& folder, Use use)
    : descriptor_(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)) {
  const int operation = use == Use::Write ? LOCK_EX : LOCK_SH;
  if (descriptor_ < 0 || flock(descriptor_, operation | LOCK_NB) == 0 || errno != EWOULDBLOCK) {
    return;
  }
  PrintMessage(Format("{}: waiting for another process to unlock the folder", folder.string()));
  while (flock(descriptor_, operation) != 0 && errno == EINTR) {
  }
}

FolderLock::~FolderLock() {
  if (descriptor_ >= 0) {
    close(descriptor_);
  }
}

}  // namespace tenon::cli
