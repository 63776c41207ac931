// Several cheap elementwise functions in turn, on floats that stay in registers.
#pragma once

#include "cpu/kernels/rows/along_row.h"
#include "cpu/kernels/rows/row_table.h"
#include "cpu/kernels/vector_math.h"

namespace tenon::cpu::TENON_ISA {

template <int kCount>
[[gnu::always_inline]] inline void ApplyStep(const FloatStep& step, int64_t row, int64_t column,
                                             int64_t lanes, Floats (&x)[kCount]) {
  const auto each = [&](const auto& function) TENON_INLINE {
    TENON_UNROLL
    for (int v = 0; v < kCount; ++v) {
      x[v] = function(x[v], v);
    }
  };
  const auto zip = [&](const auto& function) TENON_INLINE {
    const float* other =
        static_cast<const float*>(step.operand.data) + row * step.operand.row_stride;
    if (step.operand.repeats) {
      each([&, y = Splat(*other)](Floats a, int) { return function(a, y); });
    } else {
      each([&](Floats a, int v) {
        return function(a, LoadUpTo(other + column + v * kLanes, lanes));
      });
    }
  };
  switch (step.kind) {
    case FloatStep::Kind::Add:
      return zip([](Floats a, Floats b) { return a + b; });
    case FloatStep::Kind::Subtract:
      return zip([](Floats a, Floats b) { return a - b; });
    case FloatStep::Kind::Multiply:
      return zip([](Floats a, Floats b) { return a * b; });
    case FloatStep::Kind::Divide:
      return zip([](Floats a, Floats b) { return a / b; });
    case FloatStep::Kind::Square:
      return each([](Floats a, int) { return a * a; });
    case FloatStep::Kind::LeakyRelu:
      return each([&](Floats a, int) { return Slope(a, Splat(step.slope)); });
    case FloatStep::Kind::Clamp:
      return each([&](Floats a, int) {
        return Clamp(a, Splat(step.clamp.lowest), Splat(step.clamp.highest));
      });
  }
}

[[gnu::flatten]] inline void ApplySteps(const FloatStep* steps, int64_t count, const Rows& shared) {
  // Enough to hide the choice of each step.
  constexpr int kMostVectors = 8;
  const Rows rows = shared;
  for (int64_t row = 0; row < rows.rows; ++row) {
    const float* input = static_cast<const float*>(rows.a.data) + row * rows.a.row_stride;
    float* output = static_cast<float*>(rows.output) + row * rows.output_stride;
    const auto apply = [&]<int kCount>(int64_t column, int64_t lanes) TENON_INLINE {
      Floats x[kCount];
      TENON_UNROLL
      for (int v = 0; v < kCount; ++v) {
        x[v] = LoadUpTo(input + column + v * kLanes, lanes);
      }
      for (int64_t step = 0; step < count; ++step) {
        ApplyStep(steps[step], row, column, lanes, x);
      }
      TENON_UNROLL
      for (int v = 0; v < kCount; ++v) {
        StoreUpTo(output + column + v * kLanes, x[v], lanes);
      }
    };
    int64_t done = 0;
    for (; done + kMostVectors * kLanes <= rows.columns; done += kMostVectors * kLanes) {
      apply.operator()<kMostVectors>(done, kLanes);
    }
    AlongRow(rows.columns - done, [&]<int kCount>(int64_t column, int64_t lanes) TENON_INLINE {
      apply.operator()<kCount>(done + column, lanes);
    });
  }
}

}  // namespace tenon::cpu::TENON_ISA
