#include "base/mapped_file.h"

#include <sys/mman.h>

#include <cerrno>
#include <utility>

#include "base/huge_pages.h"

namespace tenon {
namespace {

/// How many huge pages glances may leave mapped.
constexpr unsigned kGlancedPages = 3;

}  // namespace

MappedFile::MappedFile(const SourceFile& file) {
  void* mapping = mmap(nullptr, file.Size(), PROT_READ, MAP_PRIVATE, file.DescriptorNumber(), 0);
  if (mapping != MAP_FAILED) {
    bytes_ = {static_cast<std::byte*>(mapping), file.Size()};
  } else if (errno == ENOMEM) {
    FailOnFile("map");
  }
}

MappedFile::~MappedFile() {
  if (!bytes_.empty()) {
    munmap(bytes_.data(), bytes_.size());
  }
}

void MappedFile::NoteGlance(const void* place) noexcept {
  const uintptr_t page = reinterpret_cast<uintptr_t>(place) / kHugePageBytes;
  if (bytes_.size() > kGlancedPages * kHugePageBytes &&
      std::exchange(glanced_page_, page) != page && ++glanced_pages_ % kGlancedPages == 0) {
    // Only advice: locked pages stay, and that is no failure.
    madvise(bytes_.data(), bytes_.size(), MADV_DONTNEED);
  }
}

}  // namespace tenon
