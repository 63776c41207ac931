// Copying and filling tensors of any size. All of these count their work, so a run can stop in one.
#pragma once

#include <cstddef>

#include "tenon/shape.h"

namespace tenon {

/// Copies `shape` elements between two strided layouts that do not overlap. Strides count elements,
/// and the source's may be zero or negative, so this also transposes, slices and broadcasts.
/// Neither pointer need be aligned. Copying a tensor onto itself does nothing. It never allocates.
void CopyStrided(const Shape& shape, size_t element_size, const void* source,
                 const Strides& source_strides, void* target, const Strides& target_strides);
/// The same for consecutive bytes.
void CopyDense(void* target, const void* source, size_t bytes);
void FillBytes(void* target, int byte, size_t bytes);

}  // namespace tenon
