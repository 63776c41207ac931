// How the 8-bit GEMMs finish sums whose results are floats.
#pragma once

#include "cpu/kernels/rows/byte_rows.h"
#include "cpu/kernels/rows/float_rows.h"

namespace tenon::cpu::TENON_ISA {

/// Some rows of one panel's sums, each `kPanelWidth` long. Rows count from the block's first.
struct PanelSums {
  int32_t* sums;
  int64_t first_row;
  int64_t rows;
  int64_t first_column;
  int64_t columns;
};

/// Calls `take(row, floats)` with each row's scaled sums and bias.
template <class Take>
[[gnu::always_inline]] inline void ScaleSums(const PanelSums& panel, const Destination& to,
                                             const Take& take) {
  const SumScaling scaling = to.scaling;
  const auto factors = LoadHalves<Floats>(to.factors, panel.first_column, panel.columns);
  const auto bias = LoadHalves<Floats>(scaling.bias, panel.first_column, panel.columns);
  const auto finish = [&](int64_t row, Halves<Ints> sums,
                          float scale) __attribute__((always_inline)) {
    const Halves<Floats> x = Scale(sums, scale);
    take(row, Halves<Floats>{x.low * factors.low + bias.low, x.high * factors.high + bias.high});
  };
  if (scaling.zero_points == nullptr) {
    const float scale = scaling.scales != nullptr ? *scaling.scales : 1;
    for (int64_t row = 0; row < panel.rows; ++row) {
      finish(row, LoadBoth<Ints>(panel.sums + row * kPanelWidth), scale);
    }
    return;
  }
  const auto columns = LoadHalves<Wrapping>(scaling.column_sums, panel.first_column, panel.columns);
  const int32_t taken = to.integers->input.offset;
  for (int64_t row = 0; row < panel.rows; ++row) {
    const auto sums = LoadBoth<Wrapping>(panel.sums + row * kPanelWidth);
    const auto rest = static_cast<uint32_t>(scaling.zero_points[panel.first_row + row] - taken);
    finish(row,
           {reinterpret_cast<Ints>(sums.low - columns.low * rest),
            reinterpret_cast<Ints>(sums.high - columns.high * rest)},
           scaling.scales[panel.first_row + row]);
  }
}

/// One pass does a residual and bounds. Other activations work on the floats in the sums' place.
inline void FinishSumsAsFloats(const PanelSums panel, const Destination& to) {
  using Kind = Activation::Kind;
  const FloatEpilogue& epilogue = *to.floats;
  if (epilogue.first.kind != Kind::None || epilogue.last.kind == Kind::Unary) {
    ScaleSums(panel, to, [&](int64_t row, Halves<Floats> x) {
      Store(panel.sums + row * kPanelWidth, x.low);
      Store(panel.sums + row * kPanelWidth + kLanes, x.high);
    });
    return FinishFloats(reinterpret_cast<float*>(panel.sums), kPanelWidth, panel.rows,
                        panel.first_column, panel.columns, FloatsFromRow(to, panel.first_row));
  }
  const Floats lowest = Splat(epilogue.last.clamp.lowest);
  const Floats highest = Splat(epilogue.last.clamp.highest);
  const bool is_bounded = epilogue.last.kind == Kind::Clamp;
  const int64_t stride = to.output_stride;
  const int64_t residual_stride = to.residual_stride;
  float* const output = static_cast<float*>(to.output) + panel.first_column;
  const void* const residual = to.residual;
  ScaleSums(panel, to, [&](int64_t row, Halves<Floats> x) __attribute__((always_inline)) {
    row += panel.first_row;
    if (residual != nullptr) {
      const auto other =
          LoadHalves<Floats>(residual, row * residual_stride + panel.first_column, panel.columns);
      x = {x.low + other.low, x.high + other.high};
    }
    if (is_bounded) {
      x = {Clamp(x.low, lowest, highest), Clamp(x.high, lowest, highest)};
    }
    StoreHalves(output + row * stride, x, panel.columns);
  });
}

}  // namespace tenon::cpu::TENON_ISA
