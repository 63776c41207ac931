// NumPy's .npy format.
#pragma once

#include <string>
#include <string_view>

#include "tenon/tensor.h"

namespace tenon::cli {

bool IsNpy(std::string_view bytes);
/// Reads versions 1 to 3, in either byte order and in C or Fortran order. Opaque bytes are
/// taken to be of the type `expected`, if NumPy would have saved that so.
Tensor DecodeNpy(std::string_view bytes, DataType expected);
/// What a file has before the stored values. It has no place for their quantization.
std::string NpyHeader(const TensorInfo& info);
/// Whether these bytes start with an `NpyHeader`, which is spelled as NumPy's is not. Throws for a
/// header that is damaged.
bool IsOwnNpy(std::string_view bytes);

}  // namespace tenon::cli
