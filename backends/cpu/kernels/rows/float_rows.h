// Loops over rows of floats, and the epilogue that float sums pass through.
#pragma once

#include "cpu/kernels/kernel_table.h"
#include "cpu/kernels/vector_math.h"

namespace tenon::cpu::TENON_VECTORS {

/// It is long, so rows/table.cpp alone compiles it, and sets with the same vectors share it.
void ApplyUnary(const ops::Unary& unary, const Rows& rows);

}  // namespace tenon::cpu::TENON_VECTORS

namespace tenon::cpu::TENON_ISA {

template <class Function>
void MapFloats(const Rows rows, const Function function) {
  for (int64_t row = 0; row < rows.rows; ++row) {
    const float* input = static_cast<const float*>(rows.a.data) + row * rows.a.row_stride;
    float* output = static_cast<float*>(rows.output) + row * rows.output_stride;
    int64_t column = 0;
    for (; column + kLanes <= rows.columns; column += kLanes) {
      Store(output + column, function(Load(input + column)));
    }
    if (const int64_t left = rows.columns - column; left > 0) {
      StoreUpTo(output + column, function(LoadFirst(input + column, left)), left);
    }
  }
}

template <class Function>
void ZipFloats(const Rows rows, const Function function) {
  for (int64_t row = 0; row < rows.rows; ++row) {
    const float* a = static_cast<const float*>(rows.a.data) + row * rows.a.row_stride;
    const float* b = static_cast<const float*>(rows.b.data) + row * rows.b.row_stride;
    float* output = static_cast<float*>(rows.output) + row * rows.output_stride;
    int64_t column = 0;
    if (!rows.a.repeats && !rows.b.repeats) {
      for (; column + kLanes <= rows.columns; column += kLanes) {
        Store(output + column, function(Load(a + column), Load(b + column)));
      }
    } else if (!rows.b.repeats) {
      for (const Floats x = Splat(*a); column + kLanes <= rows.columns; column += kLanes) {
        Store(output + column, function(x, Load(b + column)));
      }
    } else if (!rows.a.repeats) {
      for (const Floats y = Splat(*b); column + kLanes <= rows.columns; column += kLanes) {
        Store(output + column, function(Load(a + column), y));
      }
    }
    for (; column < rows.columns; column += kLanes) {
      const int64_t left = rows.columns - column;
      const Floats x = rows.a.repeats ? Splat(*a) : LoadUpTo(a + column, left);
      const Floats y = rows.b.repeats ? Splat(*b) : LoadUpTo(b + column, left);
      StoreUpTo(output + column, function(x, y), left);
    }
  }
}

inline void Activate(const Activation& activation, const Rows& rows) {
  const Floats lowest = Splat(activation.clamp.lowest);
  const Floats highest = Splat(activation.clamp.highest);
  switch (activation.kind) {
    case Activation::Kind::None:
    case Activation::Kind::Clamp:
      return MapFloats(rows, [=](Floats x) { return Clamp(x, lowest, highest); });
    case Activation::Kind::Unary:
      return TENON_VECTORS::ApplyUnary(activation.unary, rows);
    case Activation::Kind::Slopes:
      return ZipFloats(rows, [](Floats x, Floats slope) { return Slope(x, slope); });
  }
}

inline Destination FloatsFromRow(Destination to, int64_t row) {
  to.output = static_cast<float*>(to.output) + row * to.output_stride;
  if (to.residual != nullptr) {
    to.residual = static_cast<const float*>(to.residual) + row * to.residual_stride;
  }
  return to;
}

/// A few channels, as of a mask, would leave most lanes idle, so lanes run down a column instead.
inline void ActivateColumn(const Activation& activation, const float* sums, int64_t stride,
                           int64_t rows, float* output, int64_t output_stride) {
  constexpr int64_t kLength = 64;
  float column[kLength];
  for (int64_t first = 0; first < rows; first += kLength) {
    const int64_t count = Least(kLength, rows - first);
    for (int64_t row = 0; row < count; ++row) {
      column[row] = sums[(first + row) * stride];
    }
    Activate(activation, {1, count, {column, 0, false}, {}, column, 0});
    for (int64_t row = 0; row < count; ++row) {
      output[(first + row) * output_stride] = column[row];
    }
  }
}

/// Applies any epilogue to sums that are still in the first-level cache, and may change them. They
/// are for the destination's first `rows` rows, from `first_column`.
inline void FinishFloats(float* sums, int64_t stride, int64_t rows, int64_t first_column,
                         int64_t columns, const Destination& to) {
  if (columns < kLanes / 2 && to.residual == nullptr && to.factors == nullptr) {
    for (int64_t column = 0; column < columns; ++column) {
      ActivateColumn(to.floats->last, sums + column, stride, rows,
                     static_cast<float*>(to.output) + first_column + column, to.output_stride);
    }
    return;
  }
  const RowOperand slopes{to.factors == nullptr ? nullptr : to.factors + first_column, 0, false};
  Rows pass{rows, columns, {sums, stride, false}, slopes, sums, stride};
  if (to.floats->first.kind != Activation::Kind::None) {
    Activate(to.floats->first, pass);
  }
  if (to.residual != nullptr) {
    pass.b = {static_cast<const float*>(to.residual) + first_column, to.residual_stride, false};
    ZipFloats(pass, [](Floats a, Floats b) { return a + b; });
    pass.b = slopes;
  }
  pass.output = static_cast<float*>(to.output) + first_column;
  pass.output_stride = to.output_stride;
  Activate(to.floats->last, pass);
}

}  // namespace tenon::cpu::TENON_ISA
