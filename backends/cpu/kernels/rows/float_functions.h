// `Unary` and `Binary` on floats.
#pragma once

#include "cpu/kernels/rows/float_rows.h"
#include "cpu/kernels/rows/gelu.h"
#include "ops/binary.h"
#include "ops/unary.h"

namespace tenon::cpu::TENON_ISA {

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
  for (; row + 2 <= rows.rows && rows.columns >= 2 * kLanes; row += 2) {
    const float* from = input + row * rows.a.row_stride;
    float* to = output + row * rows.output_stride;
    int64_t column = 0;
    for (; column + 2 * kLanes <= rows.columns; column += 2 * kLanes) {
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
    for (; column + 4 * kLanes <= rows.columns; column += 4 * kLanes) {
      map_four(from + column, 2 * kLanes, to + column, 2 * kLanes);
    }
    MapFloats({1, rows.columns - column, {from + column, 0, false}, {}, to + column, 0},
              one_by_one);
  }
}

inline void MapUnary(const ops::Unary& unary, const Rows& rows) {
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
      return MapByFours(rows, [](auto& x) { TanhOfEach(x); });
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
      return MapByFours(rows, [](auto& x) { SineOfEach<0>(x); });
    case Cos:
      return MapByFours(rows, [](auto& x) { SineOfEach<1>(x); });
    case Tan:
      return MapFloats(rows, [](Floats x) { return Sine<0>(x) / Sine<1>(x); });
    case Atan:
      return MapFloats(rows, [](Floats x) { return ArcTangent(x); });
    case Log1p:
      return MapFloats(rows, [](Floats x) { return LogOfOnePlus(x); });
    default:
      return MapFloats(rows, [&](Floats x) {
        for (int lane = 0; lane < kLanes; ++lane) {
          x[lane] = static_cast<float>(ApplyToReal(unary, x[lane]));
        }
        return x;
      });
  }
}

inline void CombineFloats(ops::BinaryFunction function, const ops::Clamp& clamp, const Rows& rows) {
  const auto zip = [&](auto combine) {
    ZipFloats(rows, [combine, lowest = Splat(clamp.lowest), highest = Splat(clamp.highest)](
                        Floats a, Floats b) { return Clamp(combine(a, b), lowest, highest); });
  };
  const auto zip_light = [&](auto combine) {
    clamp.lowest == -kInfinity&& clamp.highest == kInfinity ? ZipFloats(rows, combine)
                                                            : zip(combine);
  };
  switch (function) {
    case ops::BinaryFunction::Add:
      return zip_light([](Floats a, Floats b) { return a + b; });
    case ops::BinaryFunction::Subtract:
      return zip_light([](Floats a, Floats b) { return a - b; });
    case ops::BinaryFunction::Multiply:
      return zip_light([](Floats a, Floats b) { return a * b; });
    case ops::BinaryFunction::Divide:
      return zip([](Floats a, Floats b) { return a / b; });
    case ops::BinaryFunction::Power:
      if (rows.b.repeats && rows.b.row_stride == 0 &&
          *static_cast<const float*>(rows.b.data) == 2) {
        return zip_light([](Floats a, Floats /*two*/) { return a * a; });
      }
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

}  // namespace tenon::cpu::TENON_ISA
