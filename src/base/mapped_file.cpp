#include "base/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "base/arithmetic.h"
#include "base/file_descriptor.h"
#include "base/huge_pages.h"

namespace tenon {
namespace {

/// Ends a stream that has no end.
constexpr size_t kMaxStreamBytes = size_t{2} << 30;
constexpr size_t kReadBytes = size_t{64} << 10;
/// How many huge pages glances may leave mapped.
constexpr unsigned kGlancedPages = 3;

[[noreturn]] void FailWithErrno(const char* action) {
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

std::vector<std::byte> ReadToEnd(int descriptor, size_t expected_bytes) {
  std::vector<std::byte> contents;
  contents.reserve(expected_bytes);
  std::vector<std::byte> chunk(kReadBytes);
  while (const ssize_t count = read(descriptor, chunk.data(), chunk.size())) {
    if (count < 0 && errno == EINTR) {
      continue;
    }
    if (count < 0) {
      FailWithErrno("read");
    }
    if (contents.size() + count > expected_bytes + kMaxStreamBytes) {
      Fail(ErrorCode::Io, "the stream is longer than {} GiB; save it to a file first",
           kMaxStreamBytes >> 30);
    }
    contents.insert(contents.end(), chunk.begin(), chunk.begin() + count);
  }
  return contents;
}

}  // namespace

MappedFile::MappedFile(const std::filesystem::path& path, bool copy) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY));
  if (file.Number() < 0) {
    FailWithErrno("open");
  }
  struct stat status{};
  if (fstat(file.Number(), &status) != 0) {
    FailWithErrno("examine");
  }
  if (S_ISDIR(status.st_mode)) {
    Fail(ErrorCode::Io, "it is a directory; give the path of a file");
  }
  if (S_ISCHR(status.st_mode) || S_ISBLK(status.st_mode)) {
    Fail(ErrorCode::Io, "it is a device; give the path of a file or a pipe");
  }
  const size_t size = S_ISREG(status.st_mode) ? status.st_size : 0;
  if (size > 0 && !copy) {
    void* mapping = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.Number(), 0);
    if (mapping != MAP_FAILED) {
      mapping_ = mapping;
      bytes_ = {static_cast<const std::byte*>(mapping), size};
      return;
    }
    if (errno == ENOMEM) {
      FailWithErrno("map");
    }
  }
  contents_ = ReadToEnd(file.Number(), size);
  bytes_ = contents_;
}

MappedFile::~MappedFile() {
  if (mapping_ != nullptr) {
    munmap(mapping_, bytes_.size());
  }
}

void MappedFile::DropPages(std::span<const std::byte> part) const noexcept {
  if (mapping_ == nullptr) {
    return;
  }
  // A fault may map all that one page table covers, so the neighbours of `part` go with it.
  const auto base = reinterpret_cast<uintptr_t>(mapping_);
  const auto first = reinterpret_cast<uintptr_t>(part.data());
  const uintptr_t begin = std::max(base, first / kHugePageBytes * kHugePageBytes);
  const uintptr_t end =
      std::min(base + bytes_.size(), RoundUp(first + part.size(), kHugePageBytes));
  // Only advice: locked pages stay, and that is no failure.
  madvise(static_cast<std::byte*>(mapping_) + (begin - base), end - begin, MADV_DONTNEED);
}

void MappedFile::NoteGlance(const void* place) const noexcept {
  const uintptr_t page = reinterpret_cast<uintptr_t>(place) / kHugePageBytes;
  if (bytes_.size() > kGlancedPages * kHugePageBytes && glanced_page_.exchange(page) != page &&
      ++glanced_pages_ % kGlancedPages == 0) {
    DropPages(bytes_);
  }
}

}  // namespace tenon
