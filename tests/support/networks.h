// Small networks, and running them, with the public API alone.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "support/tensors.h"
#include "tenon/tenon.h"

namespace tenon::testing {

inline constexpr ops::Clamp kRelu{.lowest = 0};
inline constexpr ops::Unary kNegate{ops::UnaryFunction::Negate};

inline TensorInfo Floats(const Shape& shape) {
  return {DataType::Float32, shape};
}

/// A padded 3x3 convolution with seeded weights and bias.
TensorId AddConvolution(Network& network, TensorId input, int64_t channels,
                        const std::string& name);

/// From "image", which is channels-last, through convolutions, a residual, a concatenation and a
/// reshape to "scores" [N, H * W * 12].
Network SmallConvolutionalNetwork(const Shape& image);

/// With a loop and a branch: doubles the sum of its state and "x" [2] three times, keeps that, and
/// gives it as "y", negated if "negate" says so.
Network SteeredNetwork();

/// Copies of the outputs.
std::vector<Tensor> RunOnce(const Engine& engine, const std::vector<Tensor>& inputs);
std::vector<Tensor> RunOnce(const Network& network, const std::vector<Tensor>& inputs,
                            const CompileOptions& options = {});
/// The outputs of the network as written, on `reference`.
std::vector<Tensor> Expected(const Network& network, const std::vector<Tensor>& inputs);

PlacedLayer PlaceOf(const Engine& engine, const std::string& layer);
/// The operators of the workloads and copies in one more run, in order.
std::vector<std::string> WorkDone(Context& context);

}  // namespace tenon::testing
