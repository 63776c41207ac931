// What the 8-bit GEMMs do with a tile's sums before and after its products.
#pragma once

#include "cpu/kernels/products/scaled_sums.h"
#include "cpu/kernels/rows/byte_rows.h"
#include "cpu/kernels/rows/float_rows.h"
#include "cpu/kernels/tiling.h"

namespace tenon::cpu::TENON_ISA {

/// Where one panel's sums go. Rows count from the block's first.
struct SumTarget {
  /// Leaves the sums as they are.
  explicit SumTarget(int32_t* unfinished) : sums(unfinished), narrow({}) {}

  SumTarget(int32_t* unfinished, const Destination& to, int64_t column, int64_t count)
      : sums(unfinished),
        output(static_cast<uint8_t*>(to.output) + column),
        output_stride(to.output_stride),
        residual(to.residual != nullptr ? static_cast<const uint8_t*>(to.residual) + column
                                        : nullptr),
        residual_stride(to.residual_stride),
        columns(count),
        is_plain(count % kLanes == 0 && residual == nullptr && to.integers->result_size == 1),
        gives_floats(to.integers->result_size == sizeof(float)),
        destination(&to),
        scales(LoadHalves<Floats>(to.factors, column, count)),
        narrow(to.integers->sums) {
    if (gives_floats) {
      floats.Begin(to, column, count);
    }
  }

  /// Rows of `kPanelWidth`.
  int32_t* sums;
  /// Null while the sums are not finished.
  uint8_t* output = nullptr;
  int64_t output_stride = 0;
  const uint8_t* residual = nullptr;
  int64_t residual_stride = 0;
  int64_t columns = 0;
  /// Whether a tile can finish its sums in registers.
  bool is_plain = false;
  bool gives_floats = false;
  const Destination* destination = nullptr;
  Halves<Floats> scales{};
  Narrower narrow;
  ScaledSums<2> floats;
};

/// Before a residual is added, sums are rounded and bounded as if they had been stored.
[[gnu::noinline]] inline void NarrowSums(const SumTarget& to, int64_t first_row, int64_t rows) {
  const Halves<Floats> scales = to.scales;
  const int64_t columns = to.columns;
  const int64_t stride = to.output_stride;
  const int32_t* sums = to.sums + first_row * kPanelWidth;
  const int32_t* const end = sums + rows * kPanelWidth;
  uint8_t* output = to.output + first_row * stride;
  if (to.residual == nullptr) {
    for (const Narrower narrow = to.narrow; sums != end; sums += kPanelWidth, output += stride) {
      StoreUpTo(output, narrow(Scale(LoadBoth<Ints>(sums), scales)), columns);
    }
    return;
  }
  const ResidualAdder add(*to.destination->integers);
  const int64_t residual_stride = to.residual_stride;
  const uint8_t* residual = to.residual + first_row * residual_stride;
  // Rows that are one vector wide are taken two at a time.
  for (; columns == kLanes && end - sums >= 2 * kPanelWidth; sums += 2 * kPanelWidth) {
    const Halves<Floats> steps =
        Scale({Load<Ints>(sums), Load<Ints>(sums + kPanelWidth)}, {scales.low, scales.low});
    const Bytes bytes = add(steps, JoinHalves(residual, residual + residual_stride));
    Store(output, HalfOf<0>(bytes));
    Store(output + stride, HalfOf<1>(bytes));
    output += 2 * stride;
    residual += 2 * residual_stride;
  }
  for (; sums != end; sums += kPanelWidth, output += stride, residual += residual_stride) {
    const Halves<Ints> row{Load<Ints>(sums), Load<Ints>(sums + kLanes)};
    StoreUpTo(output, add(Scale(row, scales), LoadUpTo(residual, columns)), columns);
  }
}

/// Finishes some rows of `to.sums`.
[[gnu::always_inline]] inline void FinishSums(const SumTarget& to, int64_t first_row,
                                              int64_t rows) {
  if (to.gives_floats) {
    return to.floats.Finish<2>(to.sums + first_row * kPanelWidth, first_row, rows);
  }
  NarrowSums(to, first_row, rows);
}

template <int kRows, int kVectors>
[[gnu::always_inline]] inline void FinishTile(const SumTarget& to, int64_t row,
                                              const Ints (&sums)[kRows][kVectors]) {
  if (to.is_plain) {
    PixelCursor output(to.output, row * to.output_stride, to.output_stride);
    // A tile that is one vector wide narrows two rows at once.
    TENON_UNROLL
    for (int r = 0; r < kRows; r += 3 - kVectors) {
      if constexpr (kVectors == 2) {
        Store(output.Next(), to.narrow(Scale({sums[r][0], sums[r][1]}, to.scales)));
      } else {
        const Bytes bytes = to.narrow(
            Scale({sums[r][0], sums[Least(r + 1, kRows - 1)][0]}, {to.scales.low, to.scales.low}));
        Store(output.Next(), HalfOf<0>(bytes));
        if (r + 1 < kRows) {
          Store(output.Next(), HalfOf<1>(bytes));
        }
      }
    }
    return;
  }
  int32_t* unfinished = to.sums + row * kPanelWidth;
  TENON_UNROLL
  for (int r = 0; r < kRows; ++r) {
    Store(unfinished + r * kPanelWidth, sums[r][0]);
    Store(unfinished + r * kPanelWidth + kLanes, sums[r][kVectors - 1]);
  }
  if (to.output != nullptr) {
    FinishSums(to, row, kRows);
  }
}

/// Applies the residual, if any, to narrowed sums in rows of `kPanelWidth`, and stores them.
inline void FinishBytes(const uint8_t* bytes, int64_t rows, int64_t column, int64_t columns,
                        const Destination& to) {
  Rows pass{rows,
            columns,
            {bytes, kPanelWidth, false},
            {},
            static_cast<uint8_t*>(to.output) + column,
            to.output_stride};
  if (to.residual != nullptr) {
    pass.b = {static_cast<const uint8_t*>(to.residual) + column, to.residual_stride, false};
    CombineBytes(to.integers->add, pass);
  } else {
    ForEachByteVector<uint8_t, uint8_t>(pass,
                                        [](const uint8_t* input, uint8_t* output, int64_t left) {
                                          CopyFew<kLanes>(output, input, left);
                                        });
  }
}

}  // namespace tenon::cpu::TENON_ISA
