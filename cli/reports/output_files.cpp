#include "reports/output_files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <map>
#include <optional>
#include <tuple>
#include <utility>

#include "reports/text.h"

namespace tenon::cli {
namespace {

namespace fs = std::filesystem;

/// Reports `errno`.
[[noreturn]] void FailToWrite(const fs::path& path) {
  const char* cause = std::strerror(errno);
  Fail("cannot write the output file '{}': {}; check the folder, its permissions and its space",
       path.string(), cause);
}

std::optional<struct stat> Status(const fs::path& path) {
  struct stat status{};
  return stat(path.c_str(), &status) == 0 ? std::optional(status) : std::nullopt;
}

fs::path FolderOf(const fs::path& path) {
  return path.has_parent_path() ? path.parent_path() : ".";
}

/// Where a write to `path` lands, though no file may be there yet.
fs::path FollowLinks(fs::path path) {
  constexpr int kMostLinks = 40;
  std::error_code ignored;
  for (int count = 0; fs::is_symlink(path, ignored); ++count) {
    if (count == kMostLinks) {
      errno = ELOOP;
      FailToWrite(path);
    }
    path = path.parent_path() / fs::read_symlink(path, ignored);
  }
  return path;
}

/// A device and an inode: the file's own, or else its folder's with the name that it will have.
using Identity = std::tuple<dev_t, ino_t, fs::path>;

std::optional<Identity> IdentityOf(const fs::path& path) {
  if (const auto file = Status(path)) {
    return S_ISREG(file->st_mode) ? std::optional(Identity(file->st_dev, file->st_ino, {}))
                                  : std::nullopt;
  }
  const fs::path target = FollowLinks(path);
  const auto folder = Status(FolderOf(target));
  return folder ? std::optional(Identity(folder->st_dev, folder->st_ino, target.filename()))
                : std::nullopt;
}

/// Renaming cannot replace a pipe, a device, or a file that is mounted on its own or is open under
/// no name. It must not replace a read-only file.
bool CanReplace(const fs::path& target) {
  struct statx file{};
  return statx(AT_FDCWD, target.c_str(), 0, STATX_TYPE, &file) == 0 && S_ISREG(file.stx_mode) &&
         (file.stx_attributes & STATX_ATTR_MOUNT_ROOT) == 0 && access(target.c_str(), W_OK) == 0;
}

/// The descriptor that already writes to the file at `path`: the one that /dev/fd/N names, or
/// standard output or error, by any name.
std::optional<int> DescriptorOf(const fs::path& path) {
  std::vector<int> candidates = {STDOUT_FILENO, STDERR_FILENO};
  std::error_code ignored;
  if (const auto named = ParseNumber<int>(path.filename().string());
      named && fs::equivalent(FolderOf(path), "/proc/self/fd", ignored)) {
    candidates = {*named};
  }
  const auto file = Status(path);
  for (const int descriptor : candidates) {
    struct stat status{};
    if (file && fstat(descriptor, &status) == 0 && status.st_dev == file->st_dev &&
        status.st_ino == file->st_ino && (fcntl(descriptor, F_GETFL) & O_ACCMODE) != O_RDONLY) {
      return descriptor;
    }
  }
  return std::nullopt;
}

/// Closes `file`, which is null if `path` could not be opened.
void WriteAll(std::FILE* file, const fs::path& path,
              std::initializer_list<std::string_view> parts) {
  if (file == nullptr) {
    FailToWrite(path);
  }
  const bool is_whole = std::ranges::all_of(parts, [&](std::string_view part) {
    return part.empty() || std::fwrite(part.data(), 1, part.size(), file) == part.size();
  });
  if (std::fclose(file) != 0 || !is_whole) {
    FailToWrite(path);
  }
}

/// Makes an empty hidden file, under a name that no file had.
fs::path ReserveBeside(const fs::path& path) {
  static size_t count = 0;
  while (true) {
    fs::path hidden = path.parent_path() / Format(".tenon-{}-{}.partial", getpid(), count++);
    if (std::FILE* file = std::fopen(hidden.c_str(), "wbx")) {
      std::fclose(file);
      return hidden;
    }
    if (errno != EEXIST) {
      FailToWrite(path);
    }
  }
}

/// Moves a file to a hidden name, and returns that.
fs::path SetAside(const fs::path& path) {
  fs::path hidden = ReserveBeside(path);
  if (std::rename(path.c_str(), hidden.c_str()) != 0) {
    const int cause = errno;
    unlink(hidden.c_str());
    errno = cause;
    FailToWrite(path);
  }
  return hidden;
}

}  // namespace

Paths ModelFiles(const fs::path& model, const Network& network) {
  Paths files = {model};
  for (const auto& [key, value] : network.Metadata()) {
    if (key.starts_with("onnx.external_data.")) {
      files.emplace_back(value);
    }
  }
  return files;
}

bool IsOpenStream(const fs::path& path) {
  return DescriptorOf(path).has_value();
}

void CheckDestinations(const Paths& destinations, const Paths& sources) {
  std::map<Identity, fs::path> written;
  for (const fs::path& destination : destinations) {
    if (const auto identity = IdentityOf(destination)) {
      const auto [earlier, is_new] = written.emplace(*identity, destination);
      if (!is_new && !(IsOpenStream(destination) && IsOpenStream(earlier->second))) {
        Fail("the outputs '{}' and '{}' are the same file; give each its own",
             earlier->second.string(), destination.string());
      }
    }
  }
  for (const fs::path& source : sources) {
    if (const auto identity = IdentityOf(source); identity && written.contains(*identity)) {
      Fail("the output '{}' would replace '{}', which this command reads; write it elsewhere",
           written.at(*identity).string(), source.string());
    }
  }
}

OutputFiles::~OutputFiles() {
  for (const Change& change : changes_) {
    if (!change.incoming.empty()) {
      unlink((change.has_arrived ? change.path : change.incoming).c_str());
    }
    if (!change.outgoing.empty()) {
      std::rename(change.outgoing.c_str(), change.path.c_str());
    }
  }
}

void OutputFiles::Write(const fs::path& path, std::initializer_list<std::string_view> parts) {
  if (const auto descriptor = DescriptorOf(path)) {
    FinishPrinting();
    return WriteAll(fdopen(dup(*descriptor), "wb"), path, parts);
  }
  const fs::path target = FollowLinks(path);
  const auto old = Status(path);
  if (old && !CanReplace(target)) {
    return WriteAll(std::fopen(path.c_str(), "wb"), path, parts);
  }
  changes_.push_back({target, ReserveBeside(target)});
  const fs::path& incoming = changes_.back().incoming;
  if (old) {
    // Some file systems have no permissions, and refuse.
    chmod(incoming.c_str(), (old->st_mode & ACCESSPERMS) | S_IWUSR);
  }
  WriteAll(std::fopen(incoming.c_str(), "wb"), path, parts);
}

void OutputFiles::Remove(const fs::path& path) {
  changes_.push_back({path});
}

void OutputFiles::Commit() {
  // Every old file goes before a new one comes, so that not even a killed process leaves a mix.
  for (Change& change : changes_) {
    if (Status(change.path)) {
      change.outgoing = SetAside(change.path);
    }
  }
  for (Change& change : changes_) {
    if (!change.incoming.empty() &&
        std::rename(change.incoming.c_str(), change.path.c_str()) != 0) {
      FailToWrite(change.path);
    }
    change.has_arrived = true;
  }
  for (const Change& change : std::exchange(changes_, {})) {
    if (!change.outgoing.empty()) {
      unlink(change.outgoing.c_str());
    }
  }
}

}  // namespace tenon::cli
