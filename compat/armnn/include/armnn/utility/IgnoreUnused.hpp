#pragma once

namespace armnn {

template <class... Values>
void IgnoreUnused(const Values&... /*values*/) {}

}  // namespace armnn
