// Elementwise nodes are fused into the kernel that makes their input, so that what lies between
// them stays in registers.
#pragma once

#include <span>

#include "gpu/common/source.h"

namespace tenon::gpu {

/// Whether `next` can take each element of `carried` as it is made: it is elementwise, and whatever
/// the shapes turn out to be, its result has the shape of `carried`.
bool CanFollow(const Operand& carried, const Node& next);

/// Adds the function `name` for an elementwise node, and returns its call at `row` and `quad` of
/// `result`. The input `carried` is the variable `variable`, and the others are read from arrays.
std::string WriteElementwise(Source& source, const Node& node, const std::string& name,
                             const Operand& result, const Operand* carried = nullptr,
                             const std::string& variable = "");

/// Writes `Finish(row, quad, value)`, which takes a quad of `first` through the epilogue and stores
/// it.
void WriteFinish(Source& source, const Operand& first, std::span<const Node* const> epilogue);

}  // namespace tenon::gpu
