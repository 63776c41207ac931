#include "conversion.h"

#include <array>

#include "tenon/engine.h"
#include "tenon/ops/conversion.h"
#include "tenon/ops/movement.h"
#include "tenon/ops/resize.h"
#include "text.h"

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

std::vector<Exact> ExactValues(const TensorView& tensor) {
  const auto widen = [](const auto& values) {
    return std::vector<Exact>(values.begin(), values.end());
  };
  if (IsWhole(tensor.Info()) && tensor.Type() == DataType::Int64) {
    return widen(tensor.As<int64_t>());
  }
  if (IsWhole(tensor.Info()) && tensor.Type() == DataType::UInt64) {
    return widen(tensor.As<uint64_t>());
  }
  return widen(RealValues(tensor));
}

std::string FormatValue(Exact value, const TensorInfo& info, int digits) {
  return IsWhole(info) ? Format("{:.0f}", value)
                       : Format("{:.{}g}", static_cast<double>(value), digits);
}

}  // namespace tenon::cli
