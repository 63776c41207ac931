#include "cache/disk_cache.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <chrono>
#include <cstring>
#include <exception>
#include <optional>
#include <tuple>
#include <utility>
#include <vector>

#include "base/file_descriptor.h"
#include "base/file_stamps.h"
#include "base/fork.h"
#include "base/interruption.h"
#include "base/paths.h"

namespace tenon {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

constexpr uint64_t kFormatVersion = 1;
constexpr std::string_view kSuffix = ".tenon-cache";
constexpr size_t kKeyDigits = 32;

/// It follows the bytes, which so start on a page.
struct Trailer {
  std::array<char, 8> magic = {'T', 'E', 'N', 'O', 'N', 'P', 'W', '\n'};
  uint64_t version = kFormatVersion;
  Digest key{};
  Digest checksum{};

  bool operator==(const Trailer&) const = default;
};

/// An entry is found by its size too, so a record has a second one that tells the first's.
struct Label {
  Digest key;
  uint64_t bytes;
};

/// An entry that has passed its checksum need not be read again until it changes, if it has been
/// written back: a journal then commits the seal after the data. Its seal is a time of modification
/// just ahead of its time of change: a write makes the two equal, and any later change to the file,
/// or a copy of it, puts the second ahead.
void Seal(const Descriptor& file) {
  const auto time = std::chrono::system_clock::now().time_since_epoch() + 1ms;
  const timespec ahead{static_cast<time_t>(time / 1s), static_cast<long>(time % 1s / 1ns)};
  futimens(file.Number(), std::array{ahead, ahead}.data());
}

bool IsSealed(const struct stat& status) {
  // The time of change is from a clock that may be some ticks behind.
  const auto lead = SinceEpoch(status.st_mtim) - SinceEpoch(status.st_ctim);
  return lead > 0s && lead < 50ms;
}

/// The name has the file's size, so that a listing alone gives the folder's.
std::string NameOf(const Digest& key, size_t bytes) {
  return Format("{:016x}{:016x}-{}{}", key[0], key[1], bytes + sizeof(Trailer), kSuffix);
}

/// The size in a name that `NameOf` could have made. No other file is counted or deleted.
std::optional<size_t> SizeInName(std::string_view name) {
  if (name.find_first_not_of("0123456789abcdef") != kKeyDigits || name[kKeyDigits] != '-') {
    return std::nullopt;
  }
  size_t size = 0;
  const char* end = name.data() + name.size();
  const auto [rest, error] = std::from_chars(name.data() + kKeyDigits + 1, end, size);
  const bool is_own = error == std::errc() && std::string_view(rest, end) == kSuffix;
  return is_own ? std::optional(size) : std::nullopt;
}

struct Entry {
  std::string name;
  size_t size;
  timespec used{};
};

std::optional<std::vector<Entry>> List(const fs::path& folder) {
  const auto close_listing = [](DIR* open) { closedir(open); };
  const std::unique_ptr<DIR, decltype(close_listing)> listing(opendir(folder.c_str()));
  if (listing == nullptr) {
    return std::nullopt;
  }
  std::vector<Entry> entries;
  while (const dirent* file = readdir(listing.get())) {
    const std::optional<size_t> size = SizeInName(file->d_name);
    if (size && (file->d_type == DT_REG || file->d_type == DT_UNKNOWN)) {
      entries.push_back({file->d_name, *size});
    }
  }
  return entries;
}

std::shared_ptr<const std::byte> Map(const Descriptor& file, size_t bytes, int flags) {
  void* mapping = mmap(nullptr, bytes, PROT_READ, MAP_SHARED | flags, file.Number(), 0);
  if (mapping == MAP_FAILED) {
    return nullptr;
  }
  return {static_cast<const std::byte*>(mapping),
          [mapping, bytes](const std::byte*) { munmap(mapping, bytes); }};
}

bool WriteAll(const Descriptor& file, std::span<const std::byte> bytes) {
  constexpr size_t kPieceBytes = size_t{2} << 20;
  while (!bytes.empty()) {
    const size_t piece = std::min(bytes.size(), kPieceBytes);
    CountWork(static_cast<int64_t>(piece));
    const ssize_t count = write(file.Number(), bytes.data(), piece);
    if (count > 0) {
      bytes = bytes.subspan(count);
    } else if (count == 0 || errno != EINTR) {
      return false;
    }
  }
  return true;
}

/// Writing past the limit would end the process with a signal.
bool IsWithinFileSizeLimit(size_t bytes) {
  rlimit limit{};
  return getrlimit(RLIMIT_FSIZE, &limit) == 0 && bytes <= limit.rlim_cur;
}

/// For its owner alone, as the entries hold the weights of models that may be private.
void CreateFolder(const fs::path& folder) {
  if (mkdir(folder.c_str(), S_IRWXU) != 0 && errno == ENOENT && folder.has_relative_path()) {
    CreateFolder(folder.parent_path());
    mkdir(folder.c_str(), S_IRWXU);
  }
}

/// A key that no entry has, for a file that is still being written.
Digest TemporaryKey(const Digest& key, const void* writer) {
  const auto now = std::chrono::system_clock::now().time_since_epoch().count();
  return Combine({key,
                  {static_cast<uint64_t>(getpid()), static_cast<uint64_t>(now)},
                  {reinterpret_cast<uintptr_t>(writer), 0}});
}

}  // namespace

DiskCache::DiskCache(const fs::path& folder, size_t max_bytes, ThreadPool& pool)
    : folder_(AbsolutePath(folder)), max_bytes_(max_bytes), pool_(pool) {}

std::shared_ptr<const std::byte> DiskCache::Find(const Digest& key, size_t bytes) {
  const std::string name = NameOf(key, bytes);
  // Without O_NONBLOCK, a pipe of that name would wait for a writer.
  const Descriptor file(open(PathIn(folder_, name).c_str(),
                             O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NOFOLLOW | O_NONBLOCK));
  struct stat status{};
  Trailer trailer;
  if (file.Number() < 0 || fstat(file.Number(), &status) != 0 || !S_ISREG(status.st_mode) ||
      std::cmp_not_equal(status.st_size, bytes + sizeof(trailer)) ||
      pread(file.Number(), &trailer, sizeof(trailer), static_cast<off_t>(bytes)) !=
          sizeof(trailer) ||
      trailer != Trailer{.key = key, .checksum = trailer.checksum}) {
    return nullptr;
  }
  const bool is_sealed = IsSealed(status) && StampsWrites(file.Number());
  // Pages come in sooner as they are read than by `MAP_POPULATE`.
  std::shared_ptr<const std::byte> data = Map(file, bytes, 0);
  if (data == nullptr ||
      (!is_sealed && DigestInPieces(pool_, {data.get(), bytes}) != trailer.checksum)) {
    return nullptr;
  }
  // Either way, the time of modification becomes that of this use.
  if (is_sealed ||
      (StampsWrites(file.Number()) && IsWrittenBack(file.Number()) && WriteBack(file.Number()))) {
    Seal(file);
  } else {
    futimens(file.Number(), nullptr);
  }
  SetInUse(name, true);
  return data;
}

std::shared_ptr<const std::byte> DiskCache::Store(const Digest& key,
                                                  std::span<const std::byte> bytes) {
  const size_t size = bytes.size() + sizeof(Trailer);
  if (size > max_bytes_ || !IsWithinFileSizeLimit(size)) {
    return nullptr;
  }
  const Trailer trailer{.key = key, .checksum = DigestInPieces(pool_, bytes)};
  CreateFolder(folder_);
  const std::string name = NameOf(key, bytes.size());
  const std::string temporary_name = NameOf(TemporaryKey(key, this), bytes.size());
  const std::string path = PathIn(folder_, name);
  const std::string temporary = PathIn(folder_, temporary_name);
  // It is made before the room is, so that other writers count it. If this process dies, it is an
  // entry that nobody uses, and goes in its turn.
  const Descriptor file(
      open(temporary.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IRGRP | S_IROTH));
  if (file.Number() < 0) {
    return nullptr;
  }
  const auto write_entry = [&] {
    return WriteAll(file, bytes) && WriteAll(file, std::as_bytes(std::span(&trailer, 1)));
  };
  // There is no fsync: what a power cut tears fails its checksum.
  bool is_stored = false;
  std::exception_ptr stop;
  try {
    SetInUse(temporary_name, true);
    is_stored = MakeRoom(name) && write_entry() && rename(temporary.c_str(), path.c_str()) == 0;
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): a miss, like any other fault
  } catch (...) {
    stop = std::current_exception();
  }
  SetInUse(temporary_name, false);
  if (!is_stored) {
    unlink(temporary.c_str());
    if (stop) {
      std::rethrow_exception(stop);
    }
    return nullptr;
  }
  SetInUse(name, true);
  // Starts the writing that a seal waits for.
  {
    sync_file_range(file.Number(), 0, 0, SYNC_FILE_RANGE_WRITE);
  }
  return Map(file, bytes.size(), MAP_POPULATE);
}

SharedBytes DiskCache::FindRecord(const Digest& key) {
  const auto found = Find(key, sizeof(Label));
  if (found == nullptr) {
    return {};
  }
  Label label{};
  std::memcpy(&label, found.get(), sizeof(label));
  auto data = Find(label.key, label.bytes);
  return data != nullptr ? SharedBytes{std::move(data), label.bytes} : SharedBytes{};
}

void DiskCache::StoreRecord(const Digest& key, std::span<const std::byte> bytes) {
  const Label label{Combine({DigestOf("record"), DigestOf(bytes)}), bytes.size()};
  if (!bytes.empty() && Store(label.key, bytes) != nullptr) {
    Store(key, std::as_bytes(std::span(&label, 1)));
  }
}

bool DiskCache::StampsWrites(int descriptor) {
  if (!stamps_writes_) {
    stamps_writes_ = StampsEveryWrite(descriptor);
  }
  return *stamps_writes_;
}

void DiskCache::SetInUse(const std::string& name, bool is_in_use) {
  const ForkDelay no_fork;
  if (is_in_use) {
    in_use_.insert(name);
  } else {
    in_use_.erase(name);
  }
}

bool DiskCache::MakeRoom(const std::string& name) const {
  std::optional<std::vector<Entry>> entries = List(folder_);
  if (!entries) {
    return false;
  }
  std::erase_if(*entries, [&](const Entry& entry) { return entry.name == name; });
  // In floating point, where the sizes in names cannot overflow it.
  double excess = -static_cast<double>(max_bytes_);
  for (const Entry& entry : *entries) {
    excess += static_cast<double>(entry.size);
  }
  if (excess <= 0) {
    return true;
  }
  std::vector<Entry> unused;
  for (Entry& entry : *entries) {
    struct stat status{};
    if (in_use_.contains(entry.name)) {
      continue;
    }
    // A name that has gone may have been renamed, so it still counts.
    if (lstat(PathIn(folder_, entry.name).c_str(), &status) == 0 && S_ISREG(status.st_mode)) {
      entry.used = status.st_mtim;
      unused.push_back(std::move(entry));
    }
  }
  std::ranges::sort(unused, {}, [](const Entry& entry) {
    return std::tuple(entry.used.tv_sec, entry.used.tv_nsec);
  });
  // Some more goes than must, so that the next entries need not examine every file again.
  const double spare = static_cast<double>(max_bytes_) / 16;
  for (auto entry = unused.begin(); entry != unused.end() && excess > -spare; ++entry) {
    if (unlink(PathIn(folder_, entry->name).c_str()) == 0) {
      excess -= static_cast<double>(entry->size);
    }
  }
  return excess <= 0;
}

}  // namespace tenon
