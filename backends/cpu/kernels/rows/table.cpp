#include "cpu/kernels/families.h"
#include "cpu/kernels/movement/transpose.h"
#include "cpu/kernels/rows/blend.h"
#include "cpu/kernels/rows/casts.h"
#include "cpu/kernels/rows/dynamic_quantization.h"
#include "cpu/kernels/rows/extremes.h"
#include "cpu/kernels/rows/float_functions.h"
#include "cpu/kernels/rows/lookup.h"
#include "cpu/kernels/rows/normalization.h"
#include "cpu/kernels/rows/reduction.h"
#include "cpu/kernels/rows/rotation.h"
#include "cpu/kernels/rows/short_rows.h"
#include "cpu/kernels/rows/softmax.h"

namespace tenon::cpu::TENON_ISA {

void ApplyUnary(const ops::Unary& unary, const Rows& rows) {
  MapUnary(unary, rows);
}

constexpr RowTable kRowKernels{.activate = Activate,
                               .combine_floats = CombineFloats,
                               .combine_bytes = CombineBytes,
                               .quantize = Quantize,
                               .dequantize = Dequantize,
                               .requantize = Requantize,
                               .look_up = LookUpRows,
                               .convert = ConvertRows,
                               .find_ranges = FindRanges,
                               .quantize_rows = QuantizeRows,
                               .find_cast = FindCast,
                               .find_comparison = FindComparison,
                               .find_integer_function = FindIntegerFunction,
                               .find_selection = FindSelection,
                               .reduce_floats = ReduceFloats,
                               .reduce_bytes = ReduceBytes,
                               .find_largest_bytes = FindLargestBytes,
                               .find_extreme_floats = FindExtremeFloats,
                               .softmax = Softmax,
                               .weigh_scores = WeighScores,
                               .normalize = NormalizeRows,
                               .rotate = RotateRows,
                               .blend = BlendSlices,
                               .transpose_words = TransposeWords};

}  // namespace tenon::cpu::TENON_ISA
