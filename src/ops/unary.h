// `Unary`'s functions of one element, for back ends that have no kernel of their own for some.
#pragma once

#include "tenon/ops/elementwise.h"

namespace tenon {

double ApplyToReal(const ops::Unary& unary, double x);

}  // namespace tenon
