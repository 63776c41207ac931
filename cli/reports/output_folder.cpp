#include "reports/output_folder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <utility>

#include "inputs/files.h"
#include "inputs/npy.h"
#include "reports/text.h"

namespace tenon::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kPrefix = "output_";
/// Of those that `NpyHeader` makes, with room to spare.
constexpr size_t kLongestHeader = 4096;

/// Makes processes take turns with a folder. The lock is advisory, and ends with its process. It
/// does nothing where a folder cannot be locked.
class FolderLock {
 public:
  /// Waits for other holders, with a remark. `operation` is `LOCK_SH` or `LOCK_EX`.
  FolderLock(const fs::path& folder, int operation)
      : descriptor_(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)) {
    if (descriptor_ < 0 || flock(descriptor_, operation | LOCK_NB) == 0 || errno != EWOULDBLOCK) {
      return;
    }
    PrintMessage(Format("{}: waiting for another process to unlock the folder", folder.string()));
    while (flock(descriptor_, operation) != 0 && errno == EINTR) {
    }
  }
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;
  ~FolderLock() {
    if (descriptor_ >= 0) {
      close(descriptor_);
    }
  }

 private:
  int descriptor_;
};

std::string FileName(size_t index) {
  return Format("{}{}.npy", kPrefix, index);
}

/// The files that a run with more than `count` outputs would have written too.
Paths FindLeftovers(const fs::path& folder, size_t count) {
  std::error_code error;
  if (!fs::is_directory(folder, error)) {
    return {};
  }
  Paths leftovers;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
    const std::string name = entry.path().filename();
    const auto index =
        name.starts_with(kPrefix)
            ? ParseNumber<size_t>(entry.path().stem().string().substr(kPrefix.size()))
            : std::nullopt;
    if (index && *index >= count && name == FileName(*index)) {
      leftovers.push_back(entry.path());
    }
  }
  if (error) {
    Fail("{}: cannot list the folder: {}; choose another --output-dir", folder.string(),
         error.message());
  }
  return leftovers;
}

bool IsOwnOutput(const fs::path& path) {
  try {
    return is_regular_file(fs::symlink_status(path)) && IsOwnNpy(ReadFile(path, kLongestHeader));
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

OutputFolder::OutputFolder(fs::path folder, size_t count, Paths sources)
    : folder_(std::move(folder)), sources_(std::move(sources)) {
  // A path such as "new/../old" leads to files only once its folders are made.
  std::error_code error;
  fs::create_directories(folder_, error);
  if (error) {
    Fail("{}: cannot make the folder: {}; choose another --output-dir", folder_.string(),
         error.message());
  }
  for (size_t index = 0; index < count; ++index) {
    files_.push_back(folder_ / FileName(index));
  }
  const FolderLock lock(folder_, LOCK_SH);
  CheckedLeftovers();
}

Paths OutputFolder::CheckedLeftovers() const {
  const size_t count = files_.size();
  Paths leftovers = FindLeftovers(folder_, count);
  Paths changed = files_;
  changed.insert(changed.end(), leftovers.begin(), leftovers.end());
  CheckDestinations(changed, sources_);
  for (const fs::path& leftover : leftovers) {
    if (!IsOwnOutput(leftover)) {
      Fail(
          "'{}' would pass for an output of this run, which has {}, and tenon did not write it; "
          "move it, or choose another --output-dir",
          leftover.string(), Counted(count, "output"));
    }
  }
  return leftovers;
}

void OutputFolder::Write(const Context& context) const {
  const FolderLock lock(folder_, LOCK_EX);
  const Paths leftovers = CheckedLeftovers();
  OutputFiles files;
  for (size_t index = 0; index < files_.size(); ++index) {
    const TensorView output = context.Output(index);
    const std::string_view values(static_cast<const char*>(output.Data()),
                                  output.Info().ByteSize());
    files.Write(files_[index], {NpyHeader(output.Info()), values});
  }
  for (const fs::path& leftover : leftovers) {
    files.Remove(leftover);
  }
  files.Commit();
}

}  // namespace tenon::cli
