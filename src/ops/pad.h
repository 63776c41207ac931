#pragma once

#include "tenon/operator.h"

namespace tenon {

/// The elements added on every axis, and the result's shape. Negative amounts crop, which happens
/// before the padding is mirrored or repeated.
struct PadAmounts {
  Strides before{};
  Strides after{};
  Shape shape;
};

/// For a `Pad` layer. It reads the data's shape and the values of the amounts and the axes.
PadAmounts ResolvePad(const Operands& inputs);

}  // namespace tenon
