#include "base/digest.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <vector>

#include "base/arithmetic.h"
#include "base/digest_avx2.h"
#include "base/interruption.h"
#include "tenon/thread_pool.h"

namespace tenon {
namespace {

constexpr size_t kPieceBytes = size_t{1} << 20;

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

Digest DigestInPieces(ThreadPool& pool, size_t bytes,
                      const std::function<Digest(size_t offset, size_t size)>& piece) {
  const size_t count = DivideRoundingUp(bytes, kPieceBytes);
  std::vector<Digest> digests(count);
  pool.ParallelFor(std::ssize(digests), [&](int64_t index, int /*thread*/) {
    CountWork(kPieceBytes / 4);
    const size_t offset = index * kPieceBytes;
    digests[index] = piece(offset, std::min(kPieceBytes, bytes - offset));
  });
  return DigestOfList<Digest>(digests);
}

Digest DigestInPieces(ThreadPool& pool, std::span<const std::byte> bytes) {
  return DigestInPieces(pool, bytes.size(), [bytes](size_t offset, size_t size) {
    return DigestOf(bytes.subspan(offset, size));
  });
}

}  // namespace tenon
