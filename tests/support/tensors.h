// Making tensors and checking results, with the public API alone.
#pragma once

#include <gtest/gtest.h>

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <string_view>
#include <vector>

#include "tenon/error.h"
#include "tenon/tensor.h"

namespace tenon::testing {

/// Throws unless there is one value for each element.
Tensor CopyOf(const void* values, size_t bytes, const TensorInfo& info);

template <class T>
Tensor MakeTensor(const Shape& shape, std::initializer_list<T> values,
                  const Quantization& quantization = {}) {
  return CopyOf(values.begin(), values.size() * sizeof(T), {DataTypeOf<T>(), shape, quantization});
}

/// An int64 vector, as shapes and axes are given.
Tensor Integers(std::initializer_list<int64_t> values);

/// Floats in [-1, 1), or within 2 for 16 bits; integers of up to 16 bits over their whole range,
/// and wider ones within 1,000 of zero, wrapping if they are unsigned; booleans as the bytes 0, 1
/// and 2.
Tensor RandomTensor(const TensorInfo& info, uint32_t seed);

template <class T>
std::vector<T> ValuesOf(const TensorView& tensor) {
  const auto values = tensor.As<T>();
  return {values.begin(), values.end()};
}

/// Equal types and shapes; float32 values within `tolerance`, NaN matching NaN; other types exact.
::testing::AssertionResult Matches(const TensorView& actual, const TensorView& expected,
                                   double tolerance = 0);

/// Whether `action` throws an `Error` with this code, and `words` in its message.
::testing::AssertionResult Fails(const std::function<void()>& action, ErrorCode code,
                                 std::string_view words);

}  // namespace tenon::testing
