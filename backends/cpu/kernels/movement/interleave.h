// Three planes of four-byte elements as one run of pixels: an image on its way to channels last.
#pragma once

#include "cpu/kernels/vector.h"

namespace tenon::cpu::TENON_ISA {

/// Takes whole vectors of pixels, and returns how many pixels that was.
inline int64_t InterleaveThreePlanes(const void* planes, int64_t plane_bytes, void* target,
                                     int64_t pixels) {
  const auto* source = static_cast<const std::byte*>(planes);
  auto* output = static_cast<std::byte*>(target);
  for (int64_t left = pixels; left >= kLanes; left -= kLanes, source += sizeof(Ints)) {
    Ints rows[3];
    TENON_UNROLL
    for (int plane = 0; plane < 3; ++plane) {
      rows[plane] = Load<Ints>(source + plane * plane_bytes);
    }
    TENON_UNROLL
    for (int part = 0; part < 3; ++part, output += sizeof(Ints)) {
      const Ints pixel = (LaneNumbers() + part * kLanes) / 3;
      const Ints plane = (LaneNumbers() + part * kLanes) % 3;
      const Ints two = Shuffled(rows[0], rows[1], pixel + (plane & 1) * kLanes);
      Store(output, Shuffled(two, rows[2], plane == 2 ? pixel + kLanes : LaneNumbers()));
    }
  }
  return pixels / kLanes * kLanes;
}

}  // namespace tenon::cpu::TENON_ISA
