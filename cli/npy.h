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
/// The stored values, without their quantization.
std::string EncodeNpy(const TensorView& tensor);
/// Whether `EncodeNpy` made these bytes: it spells the header as NumPy does not. Throws for a
/// header that is damaged.
bool IsOwnNpy(std::string_view bytes);

}  // namespace tenon::cli
