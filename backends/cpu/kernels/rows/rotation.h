// Rotary position embedding.
#pragma once

#include "cpu/kernels/kernel_table.h"
#include "cpu/kernels/vector.h"

namespace tenon::cpu::TENON_ISA {

inline void RotateHalves(const Rotation& rotation, const float* input, float* output) {
  const int64_t pairs = rotation.pairs;
  for (int64_t pair = 0; pair < pairs; pair += kLanes) {
    const int64_t left = pairs - pair;
    const Floats cosine = LoadUpTo(rotation.cosines + pair, left);
    const Floats sine = LoadUpTo(rotation.sines + pair, left);
    const Floats a = LoadUpTo(input + pair, left);
    const Floats b = LoadUpTo(input + pairs + pair, left);
    StoreUpTo(output + pair, a * cosine - b * sine, left);
    StoreUpTo(output + pairs + pair, a * sine + b * cosine, left);
  }
}

inline void RotateNeighbours(const Rotation& rotation, const float* input, float* output) {
  const Floats signs = (LaneNumbers() & 1) == 0 ? Splat(-1) : Splat(1);
  const auto twice = [](Floats x) { return Shuffled(x, x, LaneNumbers() >> 1); };
  for (int64_t pair = 0; pair < rotation.pairs; pair += kLanes / 2) {
    const int64_t left = rotation.pairs - pair;
    const Floats cosine = twice(LoadUpTo(rotation.cosines + pair, left));
    const Floats sine = twice(LoadUpTo(rotation.sines + pair, left)) * signs;
    const Floats x = LoadUpTo(input + 2 * pair, 2 * left);
    StoreUpTo(output + 2 * pair, x * cosine + Shuffled(x, x, LaneNumbers() ^ 1) * sine, 2 * left);
  }
}

[[gnu::flatten]] inline void RotateRows(const Rotation& shared, const Rows& rows) {
  const Rotation rotation = shared;
  for (int64_t row = 0; row < rows.rows; ++row) {
    const float* input = static_cast<const float*>(rows.a.data) + row * rows.a.row_stride;
    float* output = static_cast<float*>(rows.output) + row * rows.output_stride;
    rotation.interleaved ? RotateNeighbours(rotation, input, output)
                         : RotateHalves(rotation, input, output);
    for (int64_t column = 2 * rotation.pairs; column < rows.columns; column += kLanes) {
      const int64_t left = rows.columns - column;
      StoreUpTo(output + column, LoadUpTo(input + column, left), left);
    }
  }
}

}  // namespace tenon::cpu::TENON_ISA
