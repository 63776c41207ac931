// The two innermost loops of a strided copy, in vectors where they transpose or interleave.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "tenon/shape.h"

namespace tenon {

/// One loop of the copy, with strides in bytes.
struct CopyAxis {
  int64_t count = 1;
  int64_t source = 0;
  int64_t target = 0;
};

/// The loops, innermost first, and the bytes that one step of the innermost copies.
struct CopyLoops {
  std::array<CopyAxis, Shape::kMaxRank> axes{};
  int rank = 0;
  int64_t run = 0;
};

/// Copies a run of `kRun` bytes, or for 0 of `bytes`. A short one, as of a pixel, is two pieces
/// that may overlap, which is quicker than a call.
template <int64_t kRun, int64_t kPiece = 16>
[[gnu::always_inline]] inline void CopyRun(std::byte* target, const std::byte* source,
                                           int64_t bytes) {
  if (kRun != 0 || bytes > 2 * kPiece) {
    std::memcpy(target, source, kRun != 0 ? kRun : bytes);
  } else if (bytes >= kPiece) {
    std::memcpy(target, source, kPiece);
    std::memcpy(target + bytes - kPiece, source + bytes - kPiece, kPiece);
  } else if constexpr (kPiece > 1) {
    CopyRun<0, kPiece / 2>(target, source, bytes);
  }
}

void CopyInnerLoops(const CopyLoops& loops, const std::byte* source, std::byte* target);

}  // namespace tenon
