// Which layers may treat denormals as zero. Arithmetic on one takes many processors a hundred times
// as long, and a product meets each of its numbers many times over.
#pragma once

#include "tenon/backend/layer.h"

namespace tenon::cpu {

/// Whether `layer`, and the layers fused after it, may flush denormals. A product may, and so may a
/// softmax that only feeds products, unless a later layer could tell a tiny result from zero.
bool MayFlushDenormals(const Layer& layer);

}  // namespace tenon::cpu
