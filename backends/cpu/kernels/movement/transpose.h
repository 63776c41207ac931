// Transposing a matrix of four-byte elements: for layout changes, and for packing float weights.
#pragma once

#include "cpu/kernels/kernel_table.h"
#include "cpu/kernels/movement/interleave.h"
#include "cpu/kernels/vector.h"

namespace tenon::cpu::TENON_ISA {

/// May alias, since the elements may be of any type.
using Word [[gnu::may_alias]] = uint32_t;
using FourWords = uint32_t __attribute__((vector_size(16)));

[[gnu::always_inline]] inline void TransposeFourByFour(const void* const (&rows)[4], Word* target,
                                                       int64_t target_stride) {
  const auto a = Load<FourWords>(rows[0]);
  const auto b = Load<FourWords>(rows[1]);
  const auto c = Load<FourWords>(rows[2]);
  const auto d = Load<FourWords>(rows[3]);
  const auto low = [](FourWords x, FourWords y) { return Shuffled(x, y, FourWords{0, 4, 1, 5}); };
  const auto high = [](FourWords x, FourWords y) { return Shuffled(x, y, FourWords{2, 6, 3, 7}); };
  Store(target, low(low(a, c), low(b, d)));
  Store(target + target_stride, high(low(a, c), low(b, d)));
  Store(target + 2 * target_stride, low(high(a, c), high(b, d)));
  Store(target + 3 * target_stride, high(high(a, c), high(b, d)));
}

/// In each two rows `kDistance` apart, the blocks of that size beside the diagonal change places.
template <int kDistance = kLanes / 2>
[[gnu::always_inline]] inline void TransposeRegisters(Wrapping (&rows)[kLanes]) {
  const Ints sources = LanesOfUpperRow<kDistance>();
  TENON_UNROLL
  for (int row = 0; row < kLanes; ++row) {
    if ((row & kDistance) == 0) {
      const Wrapping upper = rows[row];
      const Wrapping lower = rows[row + kDistance];
      rows[row] = Shuffled(upper, lower, sources);
      rows[row + kDistance] = Shuffled(upper, lower, sources + kDistance);
    }
  }
  if constexpr (kDistance > 1) {
    TransposeRegisters<kDistance / 2>(rows);
  }
}

/// Transposes `kLanes` rows of a vector each, and stores `change(vector)`. Steps are in bytes.
[[gnu::always_inline]] inline void TransposeSquare(const void* source, int64_t source_step,
                                                   void* target, int64_t target_step,
                                                   const auto& change) {
  Wrapping rows[kLanes];
  TENON_UNROLL
  for (int row = 0; row < kLanes; ++row) {
    rows[row] = Load<Wrapping>(static_cast<const std::byte*>(source) + row * source_step);
  }
  TransposeRegisters(rows);
  TENON_UNROLL
  for (int row = 0; row < kLanes; ++row) {
    Store(static_cast<std::byte*>(target) + row * target_step, change(rows[row]));
  }
}

/// The last `kRows` rows. Three is a whole image, on its way to channels last.
template <int kRows>
void TransposeFewRows(const Word* source, int64_t source_stride, Word* target,
                      int64_t target_stride, int64_t columns) {
  int64_t column = 0;
  if (kLanes > 4 && kRows == 3 && target_stride == kRows) {
    column = InterleaveThreePlanes(source, source_stride * sizeof(Word), target, columns);
  }
  // Each store has a word too many, which the next one overwrites.
  for (; kRows == 3 && target_stride == kRows && column + 4 < columns; column += 4) {
    const Word* first = source + column;
    TransposeFourByFour({first, first + source_stride, first + 2 * source_stride, first},
                        target + column * kRows, kRows);
  }
  for (; column < columns; ++column) {
    TENON_UNROLL
    for (int row = 0; row < kRows; ++row) {
      target[column * target_stride + row] = source[row * source_stride + column];
    }
  }
}

inline void TransposeWords(const Rows& matrix) {
  // Sixteen rows at a time fill whole cache lines of the target.
  constexpr int64_t kBand = 16;
  const auto* source = static_cast<const Word*>(matrix.a.data);
  auto* target = static_cast<Word*>(matrix.output);
  const int64_t from = matrix.a.row_stride;
  const int64_t to = matrix.output_stride;
  const int64_t columns = matrix.columns;
  const int64_t whole_rows = matrix.rows / 4 * 4;
  for (int64_t band = 0; band < whole_rows; band += kBand) {
    const int64_t end = Least(band + kBand, whole_rows);
    int64_t column = 0;
    for (; kLanes > 4 && (end - band) % kLanes == 0 && column + kLanes <= columns;
         column += kLanes) {
      for (int64_t row = band; row < end; row += kLanes) {
        TransposeSquare(source + row * from + column, from * 4, target + column * to + row, to * 4,
                        [](Wrapping words) { return words; });
      }
    }
    for (; column + 4 <= columns; column += 4) {
      for (int64_t row = band; row < end; row += 4) {
        const Word* first = source + row * from + column;
        TransposeFourByFour({first, first + from, first + 2 * from, first + 3 * from},
                            target + column * to + row, to);
      }
    }
    for (; column < columns; ++column) {
      for (int64_t row = band; row < end; ++row) {
        target[column * to + row] = source[row * from + column];
      }
    }
  }
  if (const int64_t left = matrix.rows - whole_rows; left != 0) {
    const auto few = left == 1   ? TransposeFewRows<1>
                     : left == 2 ? TransposeFewRows<2>
                                 : TransposeFewRows<3>;
    few(source + whole_rows * from, from, target + whole_rows, to, columns);
  }
}

}  // namespace tenon::cpu::TENON_ISA
