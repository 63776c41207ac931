// Elementwise nodes as expressions of scalars. Quantized ones follow <tenon/backend/quantized.h>.
#pragma once

#include <string>

#include "gpu/common/source.h"

namespace tenon::gpu {

bool IsElementwise(const Node& node);
/// In terms of `a`, `b` and `c`, its inputs. Throws `Unsupported` if there is none.
std::string ExpressionOf(const Node& node, Source& source);

/// These give the real number that an element stands for, the element for a real number, and the
/// element for a number of steps of a quantized encoding.
std::string ToReal(Source& source, const TensorInfo& info, const std::string& element);
std::string FromReal(Source& source, const TensorInfo& info, const std::string& real);
std::string FromSteps(Source& source, const TensorInfo& info, const std::string& steps);

/// Whether its elements stand for real numbers: floats, and quantized bytes.
bool IsReal(const TensorInfo& info);
void RequireReal(const TensorInfo& info);

}  // namespace tenon::gpu
