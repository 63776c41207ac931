// The two innermost loops of a strided copy, in vectors where they transpose or interleave.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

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

void CopyInnerLoops(const CopyLoops& loops, const std::byte* source, std::byte* target);

}  // namespace tenon
