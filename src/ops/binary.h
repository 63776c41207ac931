// `Binary`'s functions of two elements, for the other operators that combine elements.
#pragma once

#include <cstdint>

#include "tenon/ops/elementwise.h"

namespace tenon {

double ApplyToReals(ops::BinaryFunction function, double a, double b);
/// `a` and `b` are elements of `type`, as `ElementReader::Integer` gives them.
int64_t ApplyToIntegers(ops::BinaryFunction function, int64_t a, int64_t b, DataType type);

}  // namespace tenon
