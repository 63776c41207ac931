#pragma once

#include <cstddef>
#include <cstdint>

namespace tenon {

/// Writes the two words of `DigestOf`. Only for a processor that has AVX2.
void DigestWithAvx2(const void* data, size_t size, uint64_t* words);

}  // namespace tenon
