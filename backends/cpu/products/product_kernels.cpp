#include "cpu/products/product_kernels.h"

#include <algorithm>
#include <cstdlib>

#include "base/narrow_types.h"
#include "cpu/encodings.h"
#include "cpu/routines.h"
#include "ops/axes.h"
#include "ops/block_matmul.h"
#include "ops/dynamic_products.h"
#include "tenon/backend/geometry.h"

namespace tenon::cpu {
namespace {

using Table = KernelTable;

/// The largest distance of a stored byte from its zero point.
int64_t Reach(const TensorInfo& info) {
  const auto [lowest, highest] = info.quantization.ZeroPointRange();
  return std::max<int64_t>(FormatOf(info.type, highest).offset,
                           UINT8_MAX - FormatOf(info.type, lowest).offset);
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
  // Most layers fit whatever their zero points, which then need not be read.
  const int64_t room = INT32_MAX - largest_bias;
  return depth <= room / (UINT8_MAX * UINT8_MAX) || depth <= room / (Reach(data) * Reach(weights));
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
  if (std::ranges::any_of(weights.quantization.Scales(),
                          [](float scale) { return scale > kLargestScale; })) {
    return Support::No("a scale of the weights is too large");
  }
  const Value* bias = layer.Input(2);
  return bias == nullptr || SizeOf(bias->Info().type) >= sizeof(int32_t)
             ? Support::Yes()
             : Support::No("an integer bias must be int32 or int64");
}

/// Whether float32 weights are to be packed as float16. Few weights would save nothing, and
/// Winograd's transforms would magnify the rounding.
bool StoresFloat16(const Request& request) {
  constexpr int64_t kLeastWeights = 16'384;
  const Layer& layer = request.layer;
  const TensorInfo& weights = request.inputs[1].info;
  if (!request.resources.float16_storage || request.resources.prefer_memory ||
      !IsFloat32(weights) || layer.Input(1)->GetConstant() == nullptr ||
      weights.shape.ElementCount() < kLeastWeights) {
    return false;
  }
  const auto* convolution = layer.Op().If<ops::Convolution>();
  if (convolution == nullptr) {
    return layer.Op().Is<ops::MatMul>();
  }
  return convolution->groups == 1 && weights.shape.Rank() <= 4 &&
         !(request.resources.winograd && MaySuitWinograd(layer));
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
  const TensorInfo& data = request.inputs[0].info;
  const TensorInfo& weights = request.inputs[1].info;
  const auto depth = [&] {
    const ops::MatMul* matmul = MatMulOf(request.layer);
    return matmul != nullptr ? ResolveMatMul(*matmul, data.shape, weights.shape).depth
                             : DimensionProduct(weights.shape, 1, weights.shape.Rank());
  };
  const int bits = BitsOf(StoresFloat16(request) ? DataType::Float16 : weights.type);
  return *std::ranges::find_if(kProductTable, [&](const ProductKernels& row) {
    return IsFloat(row.data) == IsFloat(data.type) && BitsOf(row.weights) == bits &&
           (!IsByte(row.data) || ops::IsDynamicProduct(request.layer.Op()) ||
            SuitsByteKernels(request.layer, depth()));
  });
}

const GemmKernel& GemmFor(const Request& request, int64_t columns, int64_t segment_depth) {
  const KernelTable& table = request.resources.kernels;
  const auto gemm = KernelsFor(request).gemm;
  const int64_t skinny = table.skinny_float_gemm.panel_columns;
  return gemm == &Table::float_gemm && columns <= skinny && segment_depth >= 2 * skinny
             ? table.skinny_float_gemm
             : table.*gemm;
}

const ops::MatMul* MatMulOf(const Layer& layer) {
  const auto* blocks = layer.Op().If<ops::BlockMatMul>();
  const auto* dynamic = layer.Op().If<ops::DynamicMatMul>();
  return blocks != nullptr    ? &blocks->product
         : dynamic != nullptr ? &dynamic->product
                              : layer.Op().If<ops::MatMul>();
}

const ops::Convolution& ConvolutionOf(const Layer& layer) {
  const auto* dynamic = layer.Op().If<ops::DynamicConvolution>();
  return dynamic != nullptr ? dynamic->product : layer.Op().As<ops::Convolution>();
}

}  // namespace tenon::cpu
