// XXH3 digests of 128 bits. They guard against accident, and not against forgery.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string_view>

namespace tenon {

class ThreadPool;

using Digest = std::array<uint64_t, 2>;

Digest DigestOf(std::span<const std::byte> bytes);

inline Digest DigestOf(std::string_view text) {
  return DigestOf(std::as_bytes(std::span(text)));
}

template <class T>
Digest DigestOfList(std::span<const T> items) {
  return DigestOf(std::as_bytes(items));
}

inline Digest Combine(std::initializer_list<Digest> digests) {
  return DigestOfList<Digest>(digests);
}

/// The digest of the digests that `piece(offset, size)` gives for the pieces of `bytes` bytes. It
/// does not depend on the number of threads.
Digest DigestInPieces(ThreadPool& pool, size_t bytes,
                      const std::function<Digest(size_t offset, size_t size)>& piece);
Digest DigestInPieces(ThreadPool& pool, std::span<const std::byte> bytes);

}  // namespace tenon
