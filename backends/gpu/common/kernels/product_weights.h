// The second operand of a convolution or a matrix product, and what turns its sums into results.
#pragma once

#include "gpu/common/source.h"

namespace tenon::gpu {

/// Packed weights are one matrix, with a row for each term and a column for each channel.
bool PacksWeights(const Node& node);

/// Throws `Unsupported` for encodings whose results a kernel cannot give exactly.
void RequireExactProduct(const Node& node);

/// Adds, in the type of the sums:
/// - `Weight(row, quad, zero)`, where `zero` is what `ZeroPoints(quad)` gave;
/// - `Complete(row, quad, sum)`, which adds the bias, rescales, and calls `Finish`.
void WriteWeights(Source& source, const Node& node);

}  // namespace tenon::gpu
