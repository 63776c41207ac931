#include "cpu/kernels/families.h"
#include "cpu/kernels/movement/transpose.h"
#include "cpu/kernels/rows/blend.h"
#include "cpu/kernels/rows/byte_reduction.h"
#include "cpu/kernels/rows/candidates.h"
#include "cpu/kernels/rows/casts.h"
#include "cpu/kernels/rows/dynamic_quantization.h"
#include "cpu/kernels/rows/extremes.h"
#include "cpu/kernels/rows/float_functions.h"
#include "cpu/kernels/rows/float_steps.h"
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

constexpr RowTable kRowKernels{.lanes = kLanes,
                               .activate = Activate,
                               .combine_floats = CombineFloats,
                               .apply_steps = ApplySteps,
                               .combine_bytes = CombineBytes,
                               .combine_shorts = CombineShorts,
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
                               .sum_squared_differences = SumSquaredDifferences,
                               .reduce_bytes = ReduceBytes,
                               .find_largest_bytes = FindLargestBytes,
                               .find_extreme_floats = FindExtremeFloats,
                               .find_row_maxima = FindRowMaxima,
                               .find_not_below = FindNotBelow,
                               .overlaps_any = OverlapsAny,
                               .softmax = Softmax,
                               .weigh_scores = WeighScores,
                               .normalize = NormalizeRows,
                               .rotate = RotateRows,
                               .center = CenterBytes,
                               .blend = BlendSlices,
                               .blend_elements = BlendAlongLine,
                               .transpose_words = TransposeWords};

}  // namespace tenon::cpu::TENON_ISA
