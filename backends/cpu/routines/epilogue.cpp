#include "cpu/routines/epilogue.h"

#include <algorithm>
#include <cstdlib>

#include "cpu/encodings.h"

namespace tenon::cpu {
namespace {

/// The largest distance of a stored value from its zero point.
int64_t Reach(const TensorInfo& info, int64_t channel) {
  const int32_t offset = FormatOf(info.type, info.quantization.ZeroPoint(channel)).offset;
  return std::max(offset, UINT8_MAX - offset);
}

Support SupportIntegerProducts(const Layer& layer, int64_t depth) {
  const TensorInfo& weights = layer.Input(1)->Info();
  int64_t weight_reach = 0;
  for (int64_t channel = 0; channel < weights.quantization.Count(); ++channel) {
    weight_reach = std::max(weight_reach, Reach(weights, channel));
    if (weights.quantization.Scale(channel) > kLargestScale) {
      return Support::No("a scale of the weights is too large");
    }
  }
  if (!IsByte(weights.type) || !weights.quantization) {
    return Support::No(Format("8-bit data needs quantized 8-bit weights, not {}", weights.type));
  }
  if (depth <= 0) {
    return Support::No("the length of its integer sums is unknown or zero");
  }
  int64_t largest_bias = 0;
  if (const Value* bias = layer.Input(2)) {
    if (bias->Info().type != DataType::Int32 || bias->GetConstant() == nullptr) {
      return Support::No("an integer bias must be a constant of int32");
    }
    const Tensor values = bias->GetConstant()->Load();
    for (const int64_t value : values.As<int32_t>()) {
      largest_bias = std::max(largest_bias, std::abs(value));
    }
  }
  if (depth > (INT32_MAX - largest_bias) / (Reach(layer.Input(0)->Info(), 0) * weight_reach)) {
    return Support::No(Format("a sum of {} products and the bias could overflow int32", depth));
  }
  return Support::Yes();
}

Activation ActivationOf(const Layer* layer) {
  using Kind = Activation::Kind;
  if (layer == nullptr || layer->Op().Is<ops::Clamp>()) {
    return {layer == nullptr ? Kind::None : Kind::Clamp, BoundsOf(layer), {}};
  }
  if (const auto* unary = layer->Op().If<ops::Unary>()) {
    return {Kind::Unary, {}, *unary};
  }
  const Constant& slopes = *layer->Input(1)->GetConstant();
  if (slopes.Info().shape.ElementCount() == 1) {
    return {Kind::Unary, {}, {ops::UnaryFunction::LeakyRelu, slopes.Load().As<float>()[0]}};
  }
  return {Kind::Slopes, {}, {}};
}

/// A dense tensor's last axis need not be the channels: a product with a vector has none.
int64_t RowStride(const Layout& layout, int64_t channels) {
  return IsDense(layout.info.shape, layout.strides) ? channels : layout.PixelStride().value();
}

}  // namespace

Support SupportProducts(const Layer& layer, int64_t depth) {
  const TensorInfo& data = layer.Input(0)->Info();
  const TensorInfo& weights = layer.Input(1)->Info();
  if (Support support = SupportEncodings(data, layer.Output()->Info()); !support.supported) {
    return support;
  }
  if (!IsFloat32(data)) {
    return SupportIntegerProducts(layer, depth);
  }
  return IsFloat32(weights)
             ? Support::Yes()
             : Support::No(Format("float32 data needs float32 weights, not {}", weights.type));
}

Epilogue::Epilogue(const Request& request, int64_t channels)
    : element_size_(request.outputs[0].ElementSize()),
      output_stride_(RowStride(request.outputs[0], channels)),
      has_bias_(request.layer.Input(2) != nullptr),
      has_residual_(request.fusion.residual != nullptr),
      has_slopes_(request.fusion.slopes != nullptr) {
  const Fusion& fusion = request.fusion;
  if (has_residual_) {
    residual_stride_ = RowStride(request.inputs[kResidualSlot], channels);
  }
  if (IsFloat32(request.inputs[0].info)) {
    floats_ = {ActivationOf(fusion.first), ActivationOf(fusion.last)};
    return;
  }
  const TensorInfo& sums = request.layer.Output()->Info();
  integers_.input = FormatOf(request.inputs[0].info);
  integers_.sums = NarrowingTo(sums, BoundsOf(has_residual_ ? fusion.first : fusion.last));
  if (has_residual_) {
    integers_.add = ArithmeticOf(ops::BinaryFunction::Add, sums, fusion.residual->Info(),
                                 request.outputs[0].info, BoundsOf(fusion.last));
  }
}

Destination Epilogue::At(const Addresses& addresses, const float* scales, int64_t row,
                         int64_t channel) const {
  const float* factors =
      has_slopes_ ? reinterpret_cast<const float*>(addresses.inputs[kSlopesSlot]) : scales;
  const bool has_factors = scales != nullptr || floats_.first.kind == Activation::Kind::Slopes ||
                           floats_.last.kind == Activation::Kind::Slopes;
  return {.output = addresses.outputs[0] + (row * output_stride_ + channel) * element_size_,
          .output_stride = output_stride_,
          .residual = has_residual_ ? addresses.inputs[kResidualSlot] +
                                          (row * residual_stride_ + channel) * element_size_
                                    : nullptr,
          .residual_stride = residual_stride_,
          .bias = has_bias_ ? addresses.inputs[2] + channel * sizeof(int32_t) : nullptr,
          .factors = has_factors ? factors + channel : nullptr,
          .floats = &floats_,
          .integers = &integers_};
}

}  // namespace tenon::cpu
