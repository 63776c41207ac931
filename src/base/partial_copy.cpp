#include "base/partial_copy.h"

#include <sys/mman.h>

#include <algorithm>

#include "base/arithmetic.h"

namespace tenon {
namespace {

constexpr size_t kBlockBytes = SourceFile::kBlockBytes;

}  // namespace

PartialCopy::PartialCopy(const SourceFile& file)
    : file_(file), is_fetched_(DivideRoundingUp(file.Size(), kBlockBytes)) {
  void* memory = mmap(nullptr, file.Size(), PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (memory == MAP_FAILED) {
    FailOnFile("make room for");
  }
  // Each block that is fetched would take a huge page.
  madvise(memory, file.Size(), MADV_NOHUGEPAGE);
  bytes_ = {static_cast<std::byte*>(memory), file.Size()};
}

PartialCopy::~PartialCopy() {
  munmap(bytes_.data(), bytes_.size());
}

void PartialCopy::Fetch(size_t offset, size_t size) {
  if (offset >= bytes_.size() || size == 0) {
    return;
  }
  const size_t end = DivideRoundingUp(offset + std::min(size, bytes_.size() - offset), kBlockBytes);
  for (size_t block = offset / kBlockBytes; block < end; ++block) {
    const size_t first = block;
    while (block < end && !is_fetched_[block]) {
      ++block;
    }
    if (block > first) {
      const size_t start = first * kBlockBytes;
      file_.Read(start, bytes_.first(std::min(block * kBlockBytes, bytes_.size())).subspan(start));
      std::fill_n(is_fetched_.begin() + static_cast<ptrdiff_t>(first), block - first, true);
    }
  }
}

}  // namespace tenon
