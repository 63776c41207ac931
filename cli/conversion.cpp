#include "conversion.h"

#include <array>

#include "tenon/engine.h"
#include "tenon/ops/conversion.h"
#include "tenon/ops/movement.h"
#include "tenon/ops/resize.h"

namespace tenon::cli {
namespace {

/// Runs one layer. `constants` are its inputs after the first; a null one is left out.
Tensor Apply(const Operator& op, const TensorView& input,
             const std::vector<const TensorView*>& constants = {}) {
  Network network;
  std::vector<TensorId> inputs = {network.AddInput("input", input.Info())};
  for (const TensorView* constant : constants) {
    inputs.push_back(constant != nullptr ? network.AddConstant(*constant) : TensorId{});
  }
  network.AddOutput("output", network.Add(op, inputs));
  const Engine engine =
      Compile(network, {.backends = {"reference"}, .threads = 1, .optimize = false});
  Context context = engine.CreateContext();
  context.SetInput(0, input);
  context.Run();
  return Tensor(context.Output(0));
}

}  // namespace

Tensor Cast(const TensorView& tensor, DataType type) {
  return Apply(ops::Cast{type}, tensor);
}

Tensor Transpose(const TensorView& tensor, const std::vector<int>& permutation) {
  return Apply(ops::Transpose{permutation}, tensor);
}

Tensor ResizeImage(const TensorView& image, int64_t height, int64_t width) {
  const std::array sizes = {height, width};
  const TensorView sizes_view(sizes.data(), {2});
  const ops::Resize resize{.axes = {0, 1},
                           .interpolation = ops::Interpolation::Linear,
                           .antialias = true,
                           .exclude_outside = true};
  return Apply(resize, image, {nullptr, nullptr, &sizes_view});
}

std::vector<double> RealValues(const TensorView& tensor) {
  const Tensor real = tensor.Info().quantization
                          ? Cast(Apply(ops::Dequantize{}, tensor).View(), DataType::Float64)
                          : Cast(tensor, DataType::Float64);
  const std::span<const double> values = real.As<double>();
  return {values.begin(), values.end()};
}

}  // namespace tenon::cli
