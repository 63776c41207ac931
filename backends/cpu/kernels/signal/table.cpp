#include "cpu/kernels/families.h"
#include "cpu/kernels/signal/fourier_lines.h"
#include "cpu/kernels/signal/sampling.h"

namespace tenon::cpu::TENON_ISA {

constexpr SignalTable kSignalKernels{.fourier_scratch_floats = FourierScratchFloats,
                                     .transform_lines = TransformLines,
                                     .transform_double_rows = TransformDoubleRows,
                                     .sample_grid = SampleGrid,
                                     .sum_pixels = SumPixels};

}  // namespace tenon::cpu::TENON_ISA
