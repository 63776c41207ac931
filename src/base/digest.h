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

/// Gives some bytes: where they lie, or else in `buffer`, which has room for them.
using ReadBytes = std::function<const std::byte*(size_t offset, size_t size, std::byte* buffer)>;

/// These two are digests of the digests of pieces, whatever the number of threads. Their pieces
/// differ, and so do their results.
Digest DigestInPieces(ThreadPool& pool, std::span<const std::byte> bytes);
Digest DigestByReading(ThreadPool& pool, size_t bytes, const ReadBytes& read);

}  // namespace tenon
