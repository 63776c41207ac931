// What the operators that only move bytes share.
#pragma once

#include <cstddef>

#include "base/check.h"
#include "base/strided_copy.h"
#include "tenon/operator.h"

namespace tenon {

inline const std::byte* ElementAddress(const TensorView& tensor, int64_t index) {
  return static_cast<const std::byte*>(tensor.Data()) + index * SizeOf(tensor.Type());
}

inline std::byte* MutableElementAddress(const MutableTensorView& tensor, int64_t index) {
  return static_cast<std::byte*>(tensor.MutableData()) + index * SizeOf(tensor.Type());
}

/// Fills a dense tensor from a strided view of another.
inline void CopyToDense(const void* source, const Strides& strides,
                        const MutableTensorView& output) {
  CopyStrided(output.GetShape(), SizeOf(output.Type()), source, strides, output.MutableData(),
              DenseStrides(output.GetShape()));
}

/// Apart, and by value, so that a loop's indices stay in registers.
[[noreturn, gnu::noinline]] inline void FailOnIndex(int64_t index, int64_t size) {
  Fail(ErrorCode::InvalidArgument, "the index {} is out of range for a size of {}", index, size);
}

/// Counts a negative index from the end.
inline int64_t ResolveIndex(int64_t index, int64_t size) {
  const int64_t position = index < 0 ? index + size : index;
  if (static_cast<uint64_t>(position) >= static_cast<uint64_t>(size)) [[unlikely]] {
    FailOnIndex(index, size);
  }
  return position;
}

inline int64_t CountNoOperations(const Operator& /*op*/, const Operands& /*inputs*/,
                                 std::span<const TensorInfo> /*outputs*/) {
  return 0;
}

/// Completes the definition of an operator that does no arithmetic.
constexpr OperatorDefinition DefineMovement(OperatorDefinition definition,
                                            decltype(OperatorDefinition::infer) infer,
                                            decltype(OperatorDefinition::evaluate) evaluate) {
  definition.infer = infer;
  definition.evaluate = evaluate;
  definition.count_operations = CountNoOperations;
  return definition;
}

}  // namespace tenon
