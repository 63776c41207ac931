#pragma once

#include <limits>

#include "tenon/operator.h"

namespace tenon::ops {

enum class UnaryFunction {
  Abs,
  Negate,
  Exp,
  Log,
  Sqrt,
  ReciprocalSqrt,
  Reciprocal,
  Floor,
  Ceil,
  Round,  ///< Ties go to the even integer.
  Sigmoid,
  Tanh,
  Erf,
  LeakyRelu,    ///< x < 0 ? alpha * x : x
  Elu,          ///< x < 0 ? alpha * (exp(x) - 1) : x
  HardSigmoid,  ///< clamp(alpha * x + beta, 0, 1)
  HardSwish,    ///< x * clamp(x / 6 + 0.5, 0, 1)
  Silu,         ///< x * sigmoid(x)
  Gelu,         ///< x * (1 + erf(x / sqrt(2))) / 2
  GeluTanh,     ///< GELU's approximation by tanh.
  Softplus,     ///< log(1 + exp(x))
  Sign,         ///< -1, 0 or 1. NaN stays NaN.
  Sin,
  Cos,
  Tan,
  Asin,
  Acos,
  Atan,
  Sinh,
  Cosh,
  Asinh,
  Acosh,
  Atanh,
  Log1p,  ///< log(1 + x), precise near zero.
  Expm1,  ///< exp(x) - 1, precise near zero.
};

/// One function of each element.
struct Unary {
  UnaryFunction function = UnaryFunction::Abs;
  float alpha = 0;
  float beta = 0;

  TENON_FIELDS(function, alpha, beta)
  TENON_API static const OperatorDefinition& Definition();
};

/// min(max(x, lowest), highest), which covers ReLU and ReLU6. NaN stays NaN.
struct Clamp {
  float lowest = -std::numeric_limits<float>::infinity();
  float highest = std::numeric_limits<float>::infinity();

  TENON_FIELDS(lowest, highest)
  TENON_API static const OperatorDefinition& Definition();
};

enum class BinaryFunction {
  Add,
  Subtract,
  Multiply,
  Divide,  ///< Integers round toward zero, and a zero divisor is an error.
  Power,
  Minimum,  ///< NaN if either is.
  Maximum,  ///< NaN if either is.
  SquaredDifference,
  PRelu,        ///< a < 0 ? a * b : a
  FloorDivide,  ///< floor(a / b). Here and in the next two, an integer zero divisor is an error.
  Modulo,       ///< What `FloorDivide` leaves: it has the sign of b.
  Remainder,    ///< What a division toward zero leaves: it has the sign of a.
  Atan2,        ///< The angle of the point (b, a). Not for plain integers.
  // For plain integers. The first three also take booleans.
  BitwiseAnd,
  BitwiseOr,
  BitwiseXor,
  ShiftLeft,   ///< A count that is negative, or the type's width or more, shifts every bit out.
  ShiftRight,  ///< The same. A signed integer keeps its sign.
};

/// One function of two tensors of one type, broadcast by NumPy's rules. Plain integers wrap.
struct Binary {
  BinaryFunction function = BinaryFunction::Add;

  TENON_FIELDS(function)
  TENON_API static const OperatorDefinition& Definition();
};

}  // namespace tenon::ops
