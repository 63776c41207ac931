// Elementwise kernels on floats, and the epilogue that float sums pass through.
#pragma once

#include "cpu/kernels/kernel_table.h"
#include "cpu/kernels/vector_math.h"
#include "ops/binary.h"
#include "ops/unary.h"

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

/// For a `function` that changes an array of vectors. It gets four at a time: two from each of two
/// rows, or four along the last row.
template <class Function>
[[gnu::flatten]] void MapByFours(const Rows rows, const Function function) {
  const auto map_four = [=](const float* input, int64_t input_gap, float* output,
                            int64_t output_gap) {
    Floats x[] = {Load(input), Load(input + kLanes), Load(input + input_gap),
                  Load(input + input_gap + kLanes)};
    function(x);
    Store(output, x[0]);
    Store(output + kLanes, x[1]);
    Store(output + output_gap, x[2]);
    Store(output + output_gap + kLanes, x[3]);
  };
  const auto one_by_one = [=](Floats value) {
    Floats x[] = {value};
    function(x);
    return x[0];
  };
  const auto* input = static_cast<const float*>(rows.a.data);
  auto* output = static_cast<float*>(rows.output);
  int64_t row = 0;
  for (; row + 2 <= rows.rows && rows.columns >= kWide; row += 2) {
    const float* from = input + row * rows.a.row_stride;
    float* to = output + row * rows.output_stride;
    int64_t column = 0;
    for (; column + kWide <= rows.columns; column += kWide) {
      map_four(from + column, rows.a.row_stride, to + column, rows.output_stride);
    }
    if (column < rows.columns) {
      MapFloats({2,
                 rows.columns - column,
                 {from + column, rows.a.row_stride, false},
                 {},
                 to + column,
                 rows.output_stride},
                one_by_one);
    }
  }
  for (; row < rows.rows; ++row) {
    const float* from = input + row * rows.a.row_stride;
    float* to = output + row * rows.output_stride;
    int64_t column = 0;
    for (; column + 2 * kWide <= rows.columns; column += 2 * kWide) {
      map_four(from + column, kWide, to + column, kWide);
    }
    MapFloats({1, rows.columns - column, {from + column, 0, false}, {}, to + column, 0},
              one_by_one);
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

inline void ApplyUnary(const ops::Unary& unary, const Rows& rows) {
  using enum ops::UnaryFunction;
  const Floats alpha = Splat(unary.alpha);
  const Floats beta = Splat(unary.beta);
  const auto itself = [](Floats x) { return x; };
  switch (unary.function) {
    case Abs:
      return MapFloats(rows, [](Floats x) { return TENON_ISA::Abs(x); });
    case Negate:
      return MapFloats(rows, [](Floats x) { return -x; });
    case Exp:
      return MapFloats(rows, [](Floats x) { return TENON_ISA::Exp(x); });
    case Log:
      return MapFloats(rows, [](Floats x) { return TENON_ISA::Log(x); });
    case Sqrt:
      return MapFloats(rows, [](Floats x) { return SquareRoot(x); });
    case ReciprocalSqrt:
      return MapFloats(rows, [](Floats x) { return 1.0F / SquareRoot(x); });
    case Reciprocal:
      return MapFloats(rows, [](Floats x) { return 1.0F / x; });
    case Floor:
      return MapFloats(rows, [](Floats x) { return TENON_ISA::Floor(x); });
    case Ceil:
      return MapFloats(rows, [](Floats x) { return -TENON_ISA::Floor(-x); });
    case Round:
      return MapFloats(rows, [](Floats x) { return TENON_ISA::Round(x); });
    case Sigmoid:
      return MapByFours(rows, [=](auto& x) { SigmoidOfEach<false>(x, itself); });
    case Tanh:
      return MapFloats(rows, [](Floats x) { return TENON_ISA::Tanh(x); });
    case Erf:
      return MapFloats(rows, [](Floats x) { return TENON_ISA::Erf(x); });
    case LeakyRelu:
      return MapFloats(rows, [=](Floats x) { return Slope(x, alpha); });
    case Elu:
      return MapFloats(rows,
                       [=](Floats x) { return x < 0.0F ? alpha * (NormalExp(x) - 1.0F) : x; });
    case HardSigmoid:
      return MapFloats(rows, [=](Floats x) { return TENON_ISA::HardSigmoid(x, alpha, beta); });
    case HardSwish:
      return MapFloats(rows, [](Floats x) { return TENON_ISA::HardSwish(x); });
    case Silu:
      return MapByFours(rows, [=](auto& x) { SigmoidOfEach<true>(x, itself); });
    case Gelu:
      return MapByFours(rows, [](auto& x) { GeluOfEach(x); });
    case GeluTanh:
      return MapByFours(rows, [](auto& x) { SigmoidOfEach<true>(x, GeluTanhArgument); });
    case Softplus:
      return MapFloats(rows, [](Floats x) { return TENON_ISA::Softplus(x); });
    case Sign:
      return MapFloats(rows, [](Floats x) { return TENON_ISA::Sign(x); });
    case Sin:
      return MapFloats(rows, [](Floats x) { return Sine<0>(x); });
    case Cos:
      return MapFloats(rows, [](Floats x) { return Sine<1>(x); });
    case Tan:
      return MapFloats(rows, [](Floats x) { return Sine<0>(x) / Sine<1>(x); });
    default:
      return MapFloats(rows, [&](Floats x) {
        for (int lane = 0; lane < kLanes; ++lane) {
          x[lane] = static_cast<float>(ApplyToReal(unary, x[lane]));
        }
        return x;
      });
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
      return ApplyUnary(activation.unary, rows);
    case Activation::Kind::Slopes:
      return ZipFloats(rows, [](Floats x, Floats slope) { return Slope(x, slope); });
  }
}

inline void CombineFloats(ops::BinaryFunction function, const ops::Clamp& clamp, const Rows& rows) {
  const auto zip = [&](auto combine) {
    ZipFloats(rows, [combine, lowest = Splat(clamp.lowest), highest = Splat(clamp.highest)](
                        Floats a, Floats b) { return Clamp(combine(a, b), lowest, highest); });
  };
  switch (function) {
    case ops::BinaryFunction::Add:
      return zip([](Floats a, Floats b) { return a + b; });
    case ops::BinaryFunction::Subtract:
      return zip([](Floats a, Floats b) { return a - b; });
    case ops::BinaryFunction::Multiply:
      return zip([](Floats a, Floats b) { return a * b; });
    case ops::BinaryFunction::Divide:
      return zip([](Floats a, Floats b) { return a / b; });
    case ops::BinaryFunction::Power:
      return zip([](Floats a, Floats b) { return Power(a, b); });
    case ops::BinaryFunction::Minimum:
      return zip([](Floats a, Floats b) { return MinOrNan(a, b); });
    case ops::BinaryFunction::Maximum:
      return zip([](Floats a, Floats b) { return MaxOrNan(a, b); });
    case ops::BinaryFunction::SquaredDifference:
      return zip([](Floats a, Floats b) { return (a - b) * (a - b); });
    case ops::BinaryFunction::PRelu:
      return zip([](Floats a, Floats b) { return Slope(a, b); });
    case ops::BinaryFunction::FloorDivide:
      return zip([](Floats a, Floats b) { return Floor(a / b); });
    default:
      return zip([function](Floats a, Floats b) {
        for (int lane = 0; lane < kLanes; ++lane) {
          a[lane] = static_cast<float>(ApplyToReals(function, a[lane], b[lane]));
        }
        return a;
      });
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
