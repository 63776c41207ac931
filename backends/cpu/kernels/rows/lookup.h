// Any function of one byte, as a table.
#pragma once

#include "cpu/kernels/operands.h"
#include "cpu/kernels/tiling.h"

namespace tenon::cpu::TENON_ISA {

inline void LookUpRows(const uint8_t* table, const Rows& shared) {
  const Rows rows = shared;
#if defined(TENON_LOOKS_UP_BYTES)
  constexpr int64_t kStep = sizeof(Ints);
  Ints entries[256 / kStep];
  LoadVectors(table, entries);
#endif
  for (int64_t row = 0; row < rows.rows; ++row) {
    const uint8_t* input = static_cast<const uint8_t*>(rows.a.data) + row * rows.a.row_stride;
    uint8_t* output = static_cast<uint8_t*>(rows.output) + row * rows.output_stride;
    int64_t column = 0;
#if defined(TENON_LOOKS_UP_BYTES)
    for (; column + kStep <= rows.columns; column += kStep) {
      Store(output + column, LookUpBytes(entries, Load<Ints>(input + column)));
    }
    for (; rows.columns - column >= kLanes; column += kByteLanes) {
      const int64_t left = rows.columns - column;
      const Ints found = LookUpBytes(entries, InLowHalf(LoadUpTo(input + column, left)));
      StoreUpTo(output + column, Load<Bytes>(&found), left);
    }
#endif
    for (; column < rows.columns; ++column) {
      output[column] = table[input[column]];
    }
  }
}

}  // namespace tenon::cpu::TENON_ISA
