// What the operators that only move bytes share.
#pragma once

#include <cstddef>

#include "tenon/operator.h"

namespace tenon {

inline const std::byte* ElementAddress(const TensorView& tensor, int64_t index) {
  return static_cast<const std::byte*>(tensor.Data()) + index * SizeOf(tensor.Type());
}

inline std::byte* MutableElementAddress(const MutableTensorView& tensor, int64_t index) {
  return static_cast<std::byte*>(tensor.MutableData()) + index * SizeOf(tensor.Type());
}

inline int64_t CountNoOperations(const Operator& /*op*/, const Operands& /*inputs*/,
                                 std::span<const TensorInfo> /*outputs*/) {
  return 0;
}

}  // namespace tenon
