#include "inputs/conversion.h"

#include <array>
#include <utility>

#include "reports/text.h"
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
  Context context = Compile(network, {.backends = {"reference"}, .threads = 1, .optimize = false})
                        .CreateContext();
  context.SetInput(0, input);
  context.Run();
  return Tensor(context.Output(0));
}

/// A piece may start and end anywhere along the axis, so each element gets its own scale.
Quantization QuantizationOf(const TensorInfo& info, Piece piece) {
  const Quantization& whole = info.quantization;
  if (!whole.IsPerAxis()) {
    return whole;
  }
  const int64_t stride = DenseStrides(info.shape)[whole.Axis()];
  std::vector<float> scales(piece.count);
  std::vector<int32_t> zero_points(piece.count);
  for (int64_t index = 0; index < piece.count; ++index) {
    const int64_t position = (piece.first + index) / stride % whole.Count();
    scales[index] = whole.Scale(position);
    zero_points[index] = whole.ZeroPoint(position);
  }
  return {std::move(scales), std::move(zero_points), 0};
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

std::vector<Exact> ExactValues(const TensorView& tensor, Piece piece) {
  const TensorView part(
      static_cast<const std::byte*>(tensor.Data()) + piece.first * SizeOf(tensor.Type()),
      {tensor.Type(), {piece.count}, QuantizationOf(tensor.Info(), piece)});
  const auto widen = [](const auto& values) {
    return std::vector<Exact>(values.begin(), values.end());
  };
  if (IsWhole(part.Info()) && part.Type() == DataType::Int64) {
    return widen(part.As<int64_t>());
  }
  if (IsWhole(part.Info()) && part.Type() == DataType::UInt64) {
    return widen(part.As<uint64_t>());
  }
  return widen(RealValues(part));
}

std::string FormatValue(Exact value, const TensorInfo& info, int digits) {
  return IsWhole(info) ? Format("{:.0f}", value)
                       : Format("{:.{}g}", static_cast<double>(value), digits);
}

}  // namespace tenon::cli
