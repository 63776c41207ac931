#include "base/digest.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <memory>
#include <vector>

#include "base/arithmetic.h"
#include "base/digest_avx2.h"
#include "base/interruption.h"
#include "tenon/thread_pool.h"

namespace tenon {
namespace {

constexpr size_t kPieceBytes = size_t{1} << 20;
/// A piece that is read is still in the second-level cache when it is hashed. Pickled engines
/// hold digests, so this size is part of their format.
constexpr size_t kReadBytes = size_t{96} << 10;

Digest DigestOfPieces(ThreadPool& pool, size_t bytes, size_t piece_bytes, const auto& piece) {
  std::vector<Digest> digests(DivideRoundingUp(bytes, piece_bytes));
  pool.ParallelFor(std::ssize(digests), [&](int64_t index, int thread) {
    CountWork(static_cast<int64_t>(piece_bytes / 4));
    const size_t offset = index * piece_bytes;
    digests[index] = DigestOf(piece(offset, std::min(piece_bytes, bytes - offset), thread));
  });
  return DigestOfList<Digest>(digests);
}

}  // namespace

Digest DigestOf(std::span<const std::byte> bytes) {
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx2")) {
    Digest digest;
    DigestWithAvx2(bytes.data(), bytes.size(), digest.data());
    return digest;
  }
#endif
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return {hash.low64, hash.high64};
}

Digest DigestInPieces(ThreadPool& pool, std::span<const std::byte> bytes) {
  return DigestOfPieces(pool, bytes.size(), kPieceBytes, [&](size_t offset, size_t size, int) {
    return bytes.subspan(offset, size);
  });
}

Digest DigestByReading(ThreadPool& pool, size_t bytes, const ReadBytes& read) {
  const size_t room = std::min(bytes, kReadBytes);
  const auto buffers = std::make_unique_for_overwrite<std::byte[]>(room * pool.Size());
  return DigestOfPieces(pool, bytes, kReadBytes, [&](size_t offset, size_t size, int thread) {
    return std::span(read(offset, size, &buffers[thread * room]), size);
  });
}

}  // namespace tenon
