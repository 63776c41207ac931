#include "cpu/routines/product_kernels.h"

#include <algorithm>
#include <cstdlib>

#include "base/narrow_types.h"
#include "cpu/encodings.h"
#include "cpu/routines/routines.h"
#include "ops/axes.h"
#include "ops/block_matmul.h"
#include "ops/matmul.h"

namespace tenon::cpu {
namespace {

using Table = KernelTable;

constexpr ProductKernels kFloats{"matmul_f32", "convolution_f32", "depthwise_f32",
                                 &Table::float_gemm, &Table::float_depthwise};
constexpr ProductKernels kScaledBytes{"matmul_w8", "convolution_w8", "", &Table::byte_weight_gemm,
                                      nullptr};
constexpr ProductKernels kScaledNibbles{"matmul_w4", "convolution_w4", "",
                                        &Table::nibble_weight_gemm, nullptr};
constexpr ProductKernels kBytes{"matmul_q8", "convolution_q8", "depthwise_q8", &Table::integer_gemm,
                                &Table::integer_depthwise};
constexpr ProductKernels kWide{"matmul_wide_w8", "convolution_wide_w8", "depthwise_wide_w8",
                               &Table::wide_gemm, &Table::wide_depthwise};
constexpr ProductKernels kWideShorts{"matmul_wide_w16", "convolution_wide_w16",
                                     "depthwise_wide_w16", &Table::short_weight_gemm,
                                     &Table::short_weight_depthwise};

/// The largest distance of a stored byte from its zero point.
int64_t Reach(const TensorInfo& info) {
  int64_t reach = 0;
  for (int64_t channel = 0; channel < std::max<int64_t>(info.quantization.Count(), 1); ++channel) {
    const int64_t offset = FormatOf(info.type, info.quantization.ZeroPoint(channel)).offset;
    reach = std::max({reach, offset, UINT8_MAX - offset});
  }
  return reach;
}

/// Whether bytes go in and come out, and no sum of `depth` products and the bias can leave int32.
bool SuitsByteKernels(const Layer& layer, int64_t depth) {
  const TensorInfo& data = layer.Input(0)->Info();
  const TensorInfo& weights = layer.Input(1)->Info();
  if (!IsByte(data.type) || !IsByte(weights.type) || !IsByte(layer.Output()->Info().type)) {
    return false;
  }
  int64_t largest_bias = 0;
  if (const Value* bias = layer.Input(2)) {
    if (bias->Info().type != DataType::Int32 || bias->GetConstant() == nullptr) {
      return false;
    }
    const Tensor values = bias->GetConstant()->Load();
    for (const int64_t value : values.As<int32_t>()) {
      largest_bias = std::max(largest_bias, std::abs(value));
    }
  }
  return depth <= (INT32_MAX - largest_bias) / (Reach(data) * Reach(weights));
}

Support SupportFloatProducts(const Layer& layer) {
  const TensorInfo& weights = layer.Input(1)->Info();
  if (IsFloat32(weights)) {
    return Support::Yes();
  }
  const bool has_kernel =
      IsByte(weights.type) || weights.type == DataType::Int4 || weights.type == DataType::UInt4;
  if (!has_kernel || layer.Input(1)->GetConstant() == nullptr ||
      weights.shape.ElementCount() == 0) {
    return Support::No(Format(
        "float32 data needs float32 weights, or constant ones of 4 or 8 bits, not {}", weights));
  }
  return IsDepthwise(layer)
             ? Support::No("a depthwise convolution of float32 data needs float32 weights")
             : Support::Yes();
}

Support SupportIntegerProducts(const Layer& layer) {
  const TensorInfo& weights = layer.Input(1)->Info();
  if (!IsByte(weights.type) && !IsShort(weights.type)) {
    return Support::No(Format("integer data needs weights of 8 or 16 bits, not {}", weights.type));
  }
  for (int64_t channel = 0; channel < weights.quantization.Count(); ++channel) {
    if (weights.quantization.Scale(channel) > kLargestScale) {
      return Support::No("a scale of the weights is too large");
    }
  }
  const Value* bias = layer.Input(2);
  return bias == nullptr || SizeOf(bias->Info().type) >= sizeof(int32_t)
             ? Support::Yes()
             : Support::No("an integer bias must be int32 or int64");
}

}  // namespace

Support SupportProducts(const Layer& layer) {
  const TensorInfo& data = layer.Input(0)->Info();
  const TensorInfo& output = layer.Output()->Info();
  if (IsFloat32(data) && IsFloat32(output)) {
    return SupportFloatProducts(layer);
  }
  const bool is_plain = (IsByte(data.type) || IsShort(data.type)) && !data.quantization;
  const bool is_storable = IsQuantizedInteger(output) || IsFloat32(output) ||
                           output.GetEncoding() == Encoding{DataType::Int32};
  return (is_plain || IsQuantizedInteger(data)) && is_storable ? SupportIntegerProducts(layer)
                                                               : RefuseEncodings(data, output);
}

Support SupportFloatsOrBytes(const Layer& layer, int64_t depth) {
  if (Support support = SupportProducts(layer); !support.supported) {
    return support;
  }
  if (IsFloat32(layer.Input(0)->Info())) {
    return IsFloat32(layer.Input(1)->Info())
               ? Support::Yes()
               : Support::No("this kind of convolution needs float32 weights under float32 data");
  }
  return depth > 0 && SuitsByteKernels(layer, depth)
             ? Support::Yes()
             : Support::No(
                   "this kind of convolution needs 8-bit operands and results, a constant bias, "
                   "and sums that cannot overflow int32");
}

const ProductKernels& KernelsFor(const Request& request) {
  const int bits = BitsOf(request.inputs[1].info.type);
  if (IsFloat32(request.inputs[0].info)) {
    return bits == 4 ? kScaledNibbles : bits == 8 ? kScaledBytes : kFloats;
  }
  const Shape& weights = request.inputs[1].info.shape;
  const ops::MatMul* matmul = MatMulOf(request.layer);
  const int64_t depth = matmul != nullptr
                            ? ResolveMatMul(*matmul, request.inputs[0].info.shape, weights).depth
                            : DimensionProduct(weights, 1, weights.Rank());
  return SuitsByteKernels(request.layer, depth) ? kBytes : bits == 8 ? kWide : kWideShorts;
}

const ops::MatMul* MatMulOf(const Layer& layer) {
  const auto* blocks = layer.Op().If<ops::BlockMatMul>();
  return blocks != nullptr ? &blocks->product : layer.Op().If<ops::MatMul>();
}

}  // namespace tenon::cpu
