// The parts of a set's table that are the same source in every set. Each is defined by the
// table.cpp in its family's folder, which the build compiles once for each kind of vector.
#pragma once

#include "cpu/kernels/kernel_table.h"
#include "cpu/kernels/vector.h"

namespace tenon::cpu::TENON_ISA {

extern const FloatProductTable kFloatProducts;
extern const DepthwiseKernel kFloatDepthwise;
extern const RowTable kRowKernels;
extern const SignalTable kSignalKernels;
extern const ThinKernel kThinConvolution;

inline KernelTable WithFamilies(const IntegerProductTable& integers) {
  return {kFloatProducts, integers, kRowKernels, kSignalKernels, kFloatDepthwise, kThinConvolution};
}

}  // namespace tenon::cpu::TENON_ISA
