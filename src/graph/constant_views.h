// The recipes that most weights pass through. Each can be read a part at a time if its source can,
// and has a digest that costs no more than its source's.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "tenon/backend/constant.h"
#include "tenon/ops/movement.h"

namespace tenon {

/// Whether it is in memory, or is computed from constants that are.
bool IsFromMemory(const Constant& constant);

/// Whether float32 values hold neither a NaN nor an infinity. It reads them.
bool IsFinite(const Constant& constant);
using FiniteTest = std::function<bool(const Constant&)>;

/// The same bytes under another description of the same size.
Constant Reinterpreted(const Constant& source, const TensorInfo& info);

/// The elements from `first` on that `info` has room for. Empty if the source has no such parts.
std::optional<Constant> Part(const Constant& source, int64_t first, const TensorInfo& info);

/// `info` is what the operator's shape rule gave.
Constant Transposed(const Constant& source, const ops::Transpose& transpose,
                    const TensorInfo& info);

/// Constants of one plain type, concatenated along `axis`. Empty if it could be read neither a part
/// at a time nor as the transpose of something that can.
std::optional<Constant> Joined(const std::vector<Constant>& sources, int axis);

/// `count` elements from `first` on, along the last axis of a constant of a plain type.
Constant Columns(const Constant& source, int64_t first, int64_t count);

/// Float16 or bfloat16 values as float32.
Constant Widened(const Constant& source);

/// Float32 values, each times the factor for its index along `axis`.
Constant Scaled(const Constant& source, int axis, std::vector<float> factors);

}  // namespace tenon
