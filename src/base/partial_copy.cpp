#include "base/partial_copy.h"

#include <sys/mman.h>

#include <algorithm>
#include <bit>

#include "base/arithmetic.h"

namespace tenon {
namespace {

constexpr size_t kBlockBytes = SourceFile::kBlockBytes;
/// A multiple of every size of page.
constexpr size_t kLeastChunkBytes = size_t{256} << 10;
/// Each may become a mapping of its own, and a process has about 65,000 of those.
constexpr size_t kMostChunks = 8192;
/// A file up to this size is one chunk.
constexpr size_t kLargestWholeBytes = size_t{16} << 20;

}  // namespace

PartialCopy::PartialCopy(const SourceFile& file)
    : file_(file),
      chunk_bytes_(file.Size() <= kLargestWholeBytes
                       ? kLargestWholeBytes
                       : std::max(kLeastChunkBytes, std::bit_ceil(file.Size() / kMostChunks))),
      is_writable_(DivideRoundingUp(file.Size(), chunk_bytes_)),
      is_fetched_(DivideRoundingUp(file.Size(), kBlockBytes)) {
  void* memory =
      mmap(nullptr, file.Size(), PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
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

void PartialCopy::MakeWritable(size_t start, size_t end) {
  for (size_t chunk = start / chunk_bytes_; chunk * chunk_bytes_ < end; ++chunk) {
    const std::span<std::byte> rest = bytes_.subspan(chunk * chunk_bytes_);
    if (!is_writable_[chunk] &&
        mprotect(rest.data(), std::min(chunk_bytes_, rest.size()), PROT_READ | PROT_WRITE) != 0) {
      FailOnFile("make room for");
    }
    is_writable_[chunk] = true;
  }
}

void PartialCopy::FetchBlocks(size_t offset, size_t size) {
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
      const size_t stop = std::min(block * kBlockBytes, bytes_.size());
      MakeWritable(start, stop);
      file_.Read(start, bytes_.subspan(start, stop - start));
      std::fill_n(is_fetched_.begin() + static_cast<ptrdiff_t>(first), block - first, true);
    }
  }
}

}  // namespace tenon
