// Compiled for AVX2, so it must call no inline function that another file could share.
#include "base/digest_avx2.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace tenon {

void DigestWithAvx2(const void* data, size_t size, uint64_t* words) {
  const XXH128_hash_t hash = XXH3_128bits(data, size);
  words[0] = hash.low64;
  words[1] = hash.high64;
}

}  // namespace tenon
