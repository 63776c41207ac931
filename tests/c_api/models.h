// Models for the C interface, which can only load them, and handles that free themselves.
#pragma once

#include <gtest/gtest.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tenon/c_api.h"

namespace tenon::testing {

/// ONNX's codes for element types.
inline constexpr int kOnnxFloat = 1;

/// An ONNX model of a chain of one-input operators from "x" to "y". Layer k is named "layer<k>".
/// A dimension of -1 is named "n", and no shape leaves the rank open.
std::string OnnxChain(const std::vector<std::string>& operators,
                      const std::optional<std::vector<int64_t>>& shape, int type = kOnnxFloat);

/// A TFLite model whose output is its input: int8 [1, 2], with scales 0.5 and 0.25 and zero points
/// 3 and -4 along axis 1.
std::string QuantizedTflite();

/// The folder that the build puts the tests' plug-ins in.
std::string TestPlugins();

template <class Handle>
using Owned = std::unique_ptr<Handle, void (*)(Handle*)>;

/// Each throws if it fails.
Owned<tenon_network> LoadInC(const std::string& model);
Owned<tenon_engine> CompileInC(const std::string& model,
                               const tenon_compile_options* options = nullptr);
Owned<tenon_context> ContextInC(const std::string& model);

/// A struct with only its size set.
template <class Struct>
Struct Sized() {
  Struct result{};
  result.struct_size = sizeof(result);
  return result;
}

::testing::AssertionResult Succeeded(tenon_status status);
/// Whether the status is `expected`, with `words` in the last error.
::testing::AssertionResult FailedWith(tenon_status status, tenon_status expected,
                                      std::string_view words);

inline ::testing::AssertionResult Refused(tenon_status status, std::string_view words) {
  return FailedWith(status, TENON_ERROR_INVALID_ARGUMENT, words);
}

}  // namespace tenon::testing
