#include "base/source_file.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <cstring>
#include <ctime>
#include <thread>

#include "base/arithmetic.h"
#include "base/file_stamps.h"
#include "base/fork.h"
#include "base/paths.h"

namespace tenon {
namespace {

using namespace std::chrono_literals;

/// Ends a stream that has no end.
constexpr size_t kMaxStreamBytes = size_t{2} << 30;
constexpr size_t kStreamReadBytes = size_t{64} << 10;
/// Up to this size, reading a file whole takes less time than reading its parts.
constexpr off_t kSmallFileBytes = off_t{128} << 10;
constexpr int kOpenFlags = O_RDONLY | O_CLOEXEC | O_NOCTTY;

/// By the clock that stamps files, which moves in ticks of up to 10 ms.
std::chrono::nanoseconds AgeOf(const struct stat& status) {
  timespec now{};
  clock_gettime(CLOCK_REALTIME_COARSE, &now);
  return SinceEpoch(now) - SinceEpoch(status.st_ctim);
}

/// A write in the same tick as the one before leaves a file's times as they were, so this waits for
/// the next tick. Returns false for a new file on a file system whose ticks are whole seconds.
bool AwaitNextTick(const struct stat& status) {
  if (status.st_ctim.tv_nsec == 0) {
    return std::chrono::abs(AgeOf(status)) > 2s;
  }
  // A time further ahead is from another machine's clock.
  while (AgeOf(status) <= 0s && AgeOf(status) > -20ms) {
    std::this_thread::sleep_for(250us);
  }
  return true;
}

/// A model may have a file for each tensor, and half of the descriptors are left to the
/// application.
bool CanBeSpared(int descriptor) {
  rlimit limit{};
  return getrlimit(RLIMIT_NOFILE, &limit) == 0 && std::cmp_less(descriptor, limit.rlim_cur / 2);
}

/// The number of bytes read, which is short only at the end of the file.
size_t Fill(std::span<std::byte> target, const auto& read_some) {
  size_t done = 0;
  while (done < target.size()) {
    const ssize_t count = read_some(target.data() + done, target.size() - done, done);
    if (count == 0) {
      break;
    }
    if (count < 0 && errno != EINTR) {
      FailOnFile("read");
    }
    done += std::max<ssize_t>(count, 0);
  }
  return done;
}

std::vector<std::byte> ReadToEnd(int descriptor, size_t expected_bytes) {
  const auto read_some = [&](std::byte* place, size_t bytes, size_t /*done*/) {
    return read(descriptor, place, bytes);
  };
  std::vector<std::byte> contents;
  size_t size = 0;
  // The byte after the expected ones shows whether the file ends there.
  for (size_t more = expected_bytes + 1; size == contents.size(); more = kStreamReadBytes) {
    if (size > expected_bytes + kMaxStreamBytes) {
      Fail(ErrorCode::Io, "the stream is longer than {} GiB; save it to a file first",
           kMaxStreamBytes >> 30);
    }
    contents.resize(size + more);
    size += Fill(std::span(contents).subspan(size), read_some);
  }
  contents.resize(size);
  return contents;
}

bool IsSameFile(const struct stat& a, const struct stat& b) {
  return a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

}  // namespace

void FailOnFile(const char* action) {
  const int number = errno;
  const char* remedy = "check the file and the device that holds it";
  if (number == ENOENT || number == ENOTDIR || number == ENAMETOOLONG || number == ELOOP) {
    remedy = "check the path";
  } else if (number == EACCES || number == EPERM) {
    remedy = "check the permissions of the file and of its folders";
  } else if (number == EMFILE || number == ENFILE || number == ENOMEM) {
    remedy = "raise the process's limits";
  }
  Fail(number == ENOMEM ? ErrorCode::OutOfMemory : ErrorCode::Io, "cannot {} the file ({}); {}",
       action, std::generic_category().message(number), remedy);
}

SourceFile::SourceFile(const std::filesystem::path& path, bool copy) : path_(AbsolutePath(path)) {
  const int file = descriptor_.emplace(open(path.c_str(), kOpenFlags)).Number();
  if (file < 0) {
    FailOnFile("open");
  }
  if (fstat(file, &opened_) != 0) {
    FailOnFile("examine");
  }
  if (S_ISDIR(opened_.st_mode)) {
    Fail(ErrorCode::Io, "it is a directory; give the path of a file");
  }
  if (S_ISCHR(opened_.st_mode) || S_ISBLK(opened_.st_mode)) {
    Fail(ErrorCode::Io, "it is a device; give the path of a file or a pipe");
  }
  const bool is_regular = S_ISREG(opened_.st_mode);
  if (is_regular && !copy && opened_.st_size > kSmallFileBytes && CanBeSpared(file) &&
      AwaitNextTick(opened_)) {
    checksums_ = std::vector<std::atomic<uint64_t>>(DivideRoundingUp(Size(), kBlockBytes));
    return;
  }
  contents_ = ReadToEnd(file, is_regular ? opened_.st_size : 0);
  if (is_regular) {
    RequireUnchanged();
  }
  descriptor_.reset();
}

SourceFile::~SourceFile() {
  // A daemon closes every descriptor, and this number may then be one of its own files.
  if (descriptor_ && !IsOpenAs(descriptor_->Number())) {
    descriptor_->Forget();
  }
}

bool SourceFile::IsOpenAs(int descriptor) const {
  struct stat now{};
  return fstat(descriptor, &now) == 0 && IsSameFile(now, opened_);
}

bool SourceFile::LooksUnchanged(int descriptor) const {
  struct stat now{};
  if (fstat(descriptor, &now) != 0 || !IsSameFile(now, opened_) || now.st_size != opened_.st_size ||
      SinceEpoch(now.st_mtim) != SinceEpoch(opened_.st_mtim)) {
    return false;
  }
  // A writer can put the time of modification back, as `cp -p` may, but not the time of change.
  // That one also moves when the file loses its name.
  return SinceEpoch(now.st_ctim) == SinceEpoch(opened_.st_ctim) || stat(path_.c_str(), &now) != 0 ||
         !IsSameFile(now, opened_);
}

void SourceFile::FailAsChanged() const {
  Fail(ErrorCode::Io,
       "'{}' has changed since it was opened; load the model again, and replace a model that is "
       "in use by renaming the new file over it",
       path_);
}

void SourceFile::RequireUnchanged() const {
  if (!IsInMemory() && !LooksUnchanged(descriptor_->Number())) {
    FailAsChanged();
  }
}

bool SourceFile::Fetch(size_t offset, const Parts& parts) const {
  int file = descriptor_->Number();
  std::array<iovec, std::tuple_size_v<Parts>> places{};
  ssize_t total = 0;
  for (size_t index = 0; index < parts.size(); ++index) {
    places[index] = {parts[index].data(), parts[index].size()};
    total += std::ssize(parts[index]);
  }
  // The usual case needs one `fstat`. If another file has taken the descriptor's number, this read
  // does not move its position. A writer stamps the file before it writes, so the check comes last.
  if (preadv(file, places.data(), places.size(), static_cast<off_t>(offset)) == total &&
      LooksUnchanged(file)) {
    return true;
  }
  std::optional<Descriptor> reopened;
  const auto read_some = [&](std::byte* place, size_t bytes, size_t done) {
    return pread(file, place, bytes, static_cast<off_t>(offset + done));
  };
  const auto read_all = [&] {
    if (!IsOpenAs(file)) {
      file = reopened.emplace(open(path_.c_str(), kOpenFlags | O_NONBLOCK)).Number();
    }
    if (file < 0) {
      FailOnFile("open");
    }
    return std::ranges::all_of(parts, [&](std::span<std::byte> part) {
      const size_t size = Fill(part, read_some);
      offset += size;
      return size == part.size();
    });
  };
  if (!WithContext(read_all, [&] { return Format("'{}'", path_); })) {
    FailAsChanged();
  }
  return LooksUnchanged(file);
}

void SourceFile::Check(size_t block, std::span<const std::byte> bytes, bool looks_unchanged) const {
  const uint64_t checksum = DigestOf(bytes)[0] | 1;
  const uint64_t known = checksums_[block].load(std::memory_order_relaxed);
  if (known == 0 && looks_unchanged) {
    checksums_[block].store(checksum, std::memory_order_relaxed);
  } else if (known != checksum) {
    FailAsChanged();
  }
}

void SourceFile::Read(size_t offset, std::span<std::byte> target) const {
  if (IsInMemory()) {
    std::ranges::copy(Contents().subspan(offset, target.size()), target.begin());
    return;
  }
  const size_t first = offset / kBlockBytes * kBlockBytes;
  const size_t end = offset + target.size();
  const size_t last = std::min(RoundUp(end, kBlockBytes), Size());
  // The blocks at the two ends are put together here. They may be one.
  std::array<std::byte, 2 * kBlockBytes> ends;
  const auto in_ends = [&](size_t position) {
    return &ends[position % kBlockBytes + (position - first < kBlockBytes ? 0 : kBlockBytes)];
  };
  const bool looks_unchanged =
      Fetch(first, {{{ends.data(), offset - first}, target, {in_ends(end), last - end}}});
  for (size_t start = first; start < last; start += kBlockBytes) {
    const size_t size = std::min(kBlockBytes, last - start);
    const size_t from = std::max(start, offset);
    std::span<const std::byte> bytes =
        target.subspan(from - offset, std::min(start + size, end) - from);
    if (bytes.size() < size) {
      std::ranges::copy(bytes, in_ends(from));
      bytes = {in_ends(start), size};
    }
    Check(start / kBlockBytes, bytes, looks_unchanged);
  }
}

Digest SourceFile::DigestByReads(size_t start, size_t bytes, ThreadPool& pool) const {
  return DigestByReading(pool, bytes, [&](size_t offset, size_t size, std::byte* buffer) {
    Read(start + offset, {buffer, size});
    return buffer;
  });
}

Digest SourceFile::ContentDigest(ThreadPool& pool) const {
  return DigestByReads(0, Size(), pool);
}

Digest SourceFile::DigestOfPart(size_t offset, size_t size, ThreadPool& pool) const {
  {
    const ForkSafeGuard lock(mutex_);
    if (const auto known = digests_.find({offset, size}); known != digests_.end()) {
      return known->second;
    }
  }
  // A write through a mapping stamps the file only if its page was clean, so all are made clean.
  if (!is_synchronized_) {
    if (!Stamp() || !WriteBack(descriptor_->Number())) {
      has_unstamped_parts_ = true;
    }
    is_synchronized_ = true;
  }
  const Digest digest = DigestByReads(offset, size, pool);
  const ForkSafeGuard lock(mutex_);
  digests_.emplace(std::pair(offset, size), digest);
  return digest;
}

std::optional<Digest> SourceFile::Stamp() const {
  // An image that is built to be reproducible gives every version of a file the same whole second.
  if (IsInMemory() || opened_.st_ctim.tv_nsec == 0 || !IsOpenAs(descriptor_->Number()) ||
      !StampsEveryWrite(descriptor_->Number())) {
    return std::nullopt;
  }
  return DigestOfList<int64_t>(std::to_array<int64_t>(
      {static_cast<int64_t>(opened_.st_ino), opened_.st_size, SinceEpoch(opened_.st_mtim).count(),
       SinceEpoch(opened_.st_ctim).count()}));
}

std::vector<std::byte> SourceFile::SaveDigests(size_t saved_bytes) const {
  const ForkSafeGuard lock(mutex_);
  const size_t size = checksums_.size() * sizeof(uint64_t) + digests_.size() * sizeof(Part);
  if (has_unstamped_parts_ || digests_.empty() || size <= saved_bytes) {
    return {};
  }
  std::vector<std::byte> saved(size);
  std::byte* next = saved.data();
  const auto append = [&](const auto& item) {
    next = std::ranges::copy(std::as_bytes(std::span(&item, 1)), next).out;
  };
  for (const std::atomic<uint64_t>& checksum : checksums_) {
    append(checksum.load(std::memory_order_relaxed));
  }
  for (const auto& [place, digest] : digests_) {
    append(Part{place.first, place.second, digest});
  }
  return saved;
}

void SourceFile::Recall(std::span<const std::byte> saved) const {
  const auto take = [&](auto& item) {
    const bool is_there = saved.size() >= sizeof(item);
    if (is_there) {
      std::memcpy(&item, saved.data(), sizeof(item));
      saved = saved.subspan(sizeof(item));
    }
    return is_there;
  };
  uint64_t checksum = 0;
  for (size_t block = 0; block < checksums_.size() && take(checksum); ++block) {
    if (checksums_[block].load(std::memory_order_relaxed) == 0) {
      checksums_[block].store(checksum, std::memory_order_relaxed);
    }
  }
  const ForkSafeGuard lock(mutex_);
  for (Part part{}; take(part);) {
    digests_.emplace(std::pair(part.offset, part.size), part.digest);
  }
}

}  // namespace tenon
