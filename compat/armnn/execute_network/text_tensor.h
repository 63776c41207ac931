// Tensors as text: the stored values in order, so a quantized tensor is its integers.

#pragma once

#include <armnn/Tensor.hpp>

#include <cstddef>
#include <string>
#include <vector>

namespace execute_network {

/// Reads numbers with spaces, commas or semicolons, colons or line ends between them, or a file
/// of `TensorText`. Throws unless there is exactly one for each element, which the element's type
/// can hold.
std::vector<std::byte> ReadTensor(const std::string& path, const std::string& name,
                                  const armnn::TensorInfo& info);

/// A file's contents: `name, Float32 : 1 2.5 `.
std::string TensorText(const std::string& name, const armnn::Tensor& tensor);

/// Prints `name: 1.000000 2.500000 ` and a line end.
void PrintTensor(const std::string& name, const armnn::Tensor& tensor);

}  // namespace execute_network
