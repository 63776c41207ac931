#include "gpu/common/kernels/product_weights.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "gpu/common/expressions.h"
#include "gpu/common/layout.h"
#include "gpu/common/text.h"
#include "tenon/backend/quantized.h"
#include "tenon/ops.h"

namespace tenon::gpu {
namespace {

constexpr std::string_view kAccess = R"(
ivec4 ZeroPoints(TAKE int quad) {
  @if HAS_CHANNELS: return channels[2 * quad + 1];
  @unless HAS_CHANNELS: return I4(0, 0, 0, 0);
}
<VALUE> Weight(TAKE int row, int quad, ivec4 zero) {
  @if ARE_BYTES: return <CONVERT>(Load_weights(PASS row, quad) - zero);
  @unless ARE_BYTES: return Load_weights(PASS row, quad);
}
void Complete(TAKE int row, int quad, <VALUE> sum) {
  @if HAS_CHANNELS: vec4 ratio = AsVec4(channels[2 * quad]);
  @unless HAS_CHANNELS: vec4 ratio = SPLAT(<RATIO>);
  @if SCALES_FIRST: sum *= ratio;
  @if HAS_BIAS: sum += Load_bias(PASS 0, quad);
  Finish(PASS row, quad, Rescale(PASS sum, ratio));
}
)";

/// Constant weights as a matrix of terms and channels.
struct Matrix {
  Constant constant;
  /// It is [terms, channels], and not [channels, terms...].
  bool has_channels_last;

  int64_t Channels() const { return constant.Info().shape[has_channels_last ? 1 : 0]; }
  int64_t Terms() const {
    const Shape& shape = constant.Info().shape;
    return has_channels_last ? shape[0] : ProductOf(shape, 1, shape.Rank());
  }

  /// Calls `visit` with each element's index, term and channel.
  template <class Visit>
  void ForEach(const Visit& visit) const {
    // A strip of channels at a time keeps both sides of a transposition in the cache.
    constexpr int64_t kStrip = 16;
    const int64_t channels = Channels();
    const int64_t terms = Terms();
    const int64_t strip = has_channels_last ? channels : kStrip;
    for (int64_t first = 0; first < channels; first += strip) {
      for (int64_t term = 0; term < terms; ++term) {
        for (int64_t channel = first; channel < std::min(first + strip, channels); ++channel) {
          visit(has_channels_last ? term * channels + channel : channel * terms + term, term,
                channel);
        }
      }
    }
  }
};

Matrix MatrixOf(const Node& node) {
  const auto* matmul = node.op.If<ops::MatMul>();
  return {*node.inputs[1]->GetConstant(), matmul != nullptr && !matmul->transpose_b};
}

/// For each channel, a power of two that brings its weights into float16's range.
std::vector<float> NarrowingScales(const Matrix& matrix, const Tensor& weights) {
  const std::span<const float> values = weights.As<float>();
  std::vector<float> scales(matrix.Channels());
  matrix.ForEach([&](int64_t index, int64_t /*term*/, int64_t channel) {
    const float size = std::abs(values[index]);
    scales[channel] = std::isfinite(size) ? std::max(scales[channel], size) : scales[channel];
  });
  for (float& scale : scales) {
    scale = scale > 0 ? std::ldexp(1.0F, std::max(std::ilogb(scale), -100)) : 1;
  }
  return scales;
}

Tensor Narrow(const Matrix& matrix, const Tensor& weights) {
  const std::vector<float> scales = NarrowingScales(matrix, weights);
  const std::span<const float> values = weights.As<float>();
  std::vector<float> scaled(values.size());
  matrix.ForEach([&](int64_t index, int64_t /*term*/, int64_t channel) {
    scaled[index] = values[index] / scales[channel];
  });
  Tensor halves({DataType::Float16, weights.Info().shape});
  const TensorView input(scaled.data(), weights.Info());
  const std::array inputs{&input};
  const std::array outputs{halves.MutableView()};
  ops::Cast::Definition().evaluate(ops::Cast{DataType::Float16}, Operands(inputs), outputs);
  return halves;
}

std::vector<std::byte> Pack(const Matrix& matrix, bool narrows) {
  const Tensor weights = narrows ? Narrow(matrix, matrix.constant.Load()) : matrix.constant.Load();
  const size_t size = SizeOf(weights.Info().type);
  const int64_t stride = 4 * DivideRoundingUp(matrix.Channels(), 4);
  std::vector<std::byte> packed(matrix.Terms() * stride * size);
  const auto* values = static_cast<const std::byte*>(weights.Data());
  matrix.ForEach([&](int64_t index, int64_t term, int64_t channel) {
    std::memcpy(&packed[(term * stride + channel) * size], values + index * size, size);
  });
  return packed;
}

/// For each quad of channels, their ratios and then their zero points.
std::vector<std::byte> ChannelTable(const Matrix& matrix, bool narrows, float data_scale,
                                    float result_scale) {
  const Quantization& quantization = matrix.constant.Info().quantization;
  const std::vector<float> scales =
      narrows ? NarrowingScales(matrix, matrix.constant.Load()) : std::vector<float>();
  std::vector<int32_t> table(8 * DivideRoundingUp(matrix.Channels(), 4));
  for (int64_t channel = 0; channel < matrix.Channels(); ++channel) {
    const float scale = narrows ? scales[channel] : quantization.Scale(channel);
    const int64_t place = channel / 4 * 8 + channel % 4;
    table[place] = std::bit_cast<int32_t>(quantized::ProductRatio(data_scale, scale, result_scale));
    table[place + 4] = quantization.ZeroPoint(channel);
  }
  const std::span<const std::byte> bytes = std::as_bytes(std::span(table));
  return {bytes.begin(), bytes.end()};
}

void RequireSumsToFit(const Node& node) {
  const Shape& shape = node.inputs[1]->info.shape;
  const int64_t terms = PacksWeights(node) ? MatrixOf(node).Terms() : shape[shape.Rank() - 2];
  int64_t largest = terms * 255 * 255;
  if (const Operand* bias = node.Input(2)) {
    RefuseUnless(bias->GetConstant() != nullptr && bias->info.type == DataType::Int32,
                 "its bias is not a constant of int32");
    const Tensor values = bias->GetConstant()->Load();
    for (const int64_t value : values.As<int32_t>()) {
      largest = std::max(largest, terms * 255 * 255 + std::abs(value));
    }
  }
  RefuseUnless(terms != Shape::kUnknown && std::in_range<int32_t>(largest),
               "its sums may not fit in 32 bits");
}

void ReadPacked(Source& source, const Node& node, bool narrows) {
  const Matrix matrix = MatrixOf(node);
  const void* identity = matrix.constant.Identity();
  const DataType type = narrows ? DataType::Float16 : matrix.constant.Info().type;
  const size_t quads = DivideRoundingUp(matrix.Channels(), 4);
  const std::string arrangement = Format("{} {}", matrix.has_channels_last, narrows);
  source.ReadQuads("weights", {type, {}},
                   {.resident = Resident{identity, "weights " + arrangement,
                                         matrix.Terms() * quads * 4 * SizeOf(type),
                                         [=] { return Pack(matrix, narrows); }}});
  if (narrows || IsByte(type)) {
    const float from = node.Data().quantization.Scale();
    const float to = node.Result().quantization.Scale();
    const auto make = [=] { return ChannelTable(matrix, narrows, from, to); };
    source.Define("HAS_CHANNELS", 1);
    source.AddArray(
        "channels", "ivec4", false,
        {.resident = Resident{identity, Format("channels {} {} {}", arrangement, from, to),
                              quads * 8 * sizeof(int32_t), make}});
  }
}

}  // namespace

bool PacksWeights(const Node& node) {
  const Operand& weights = *node.inputs[1];
  return weights.GetConstant() != nullptr &&
         (!node.op.Is<ops::MatMul>() || weights.info.shape.Rank() == 2);
}

void RequireExactProduct(const Node& node) {
  const DataType data = node.Data().type;
  const DataType weights = node.inputs[1]->info.type;
  const TensorInfo& result = node.Result();
  RefuseUnless(PacksWeights(node) || node.op.Is<ops::MatMul>(), "its weights are not constant");
  RefuseUnless(IsByte(weights) || weights == data, "it has no kernel for {} weights",
               ToString(weights));
  if (IsFloat(data)) {
    RefuseUnless(IsFloat(result.type), "it cannot quantize a sum of floats exactly");
  } else {
    RefuseUnless(IsByte(data) && (IsReal(result) || result.type == DataType::Int32),
                 "it has no kernel from {} to {}", ToString(data), ToString(result.type));
    RequireSumsToFit(node);
  }
}

void WriteWeights(Source& source, const Node& node) {
  const TensorInfo& data = node.Data();
  const TensorInfo& weights = node.inputs[1]->info;
  const TensorInfo& result = node.Result();
  const bool is_packed = PacksWeights(node);
  const bool narrows = source.StoresFloat16() && is_packed && weights.type == DataType::Float32;
  if (const Operand* bias = node.Input(2)) {
    source.ReadQuads("bias", {bias->info.type, {}}, {bias});
  }
  source.Define("HAS_CHANNELS", 0);
  if (is_packed) {
    ReadPacked(source, node, narrows);
  } else {
    source.ReadQuads("weights", *node.inputs[1]);
  }
  const bool sums_floats = IsFloat(data.type);
  source.AddLanewise("Rescale", result, {data, {DataType::Float32, {}}},
                     sums_floats || !IsReal(result) ? "a"
                     : IsFloat(result.type)         ? "FLOAT(a) * b"
                                                    : FromSteps(source, result, "FLOAT(a) * b"));
  source.Define("ARE_BYTES", IsByte(weights.type));
  source.Define("CONVERT", sums_floats ? "VEC4" : "");
  source.Define("SCALES_FIRST", sums_floats && (narrows || IsByte(weights.type)));
  source.Define("HAS_BIAS", node.Input(2) != nullptr);
  source.Define("RATIO",
                source.Real(is_packed ? 1
                                      : quantized::ProductRatio(data.quantization.Scale(),
                                                                weights.quantization.Scale(),
                                                                result.quantization.Scale())));
  source.Add(kAccess);
}

}  // namespace tenon::gpu
