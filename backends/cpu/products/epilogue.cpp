#include "cpu/products/epilogue.h"

#include "cpu/encodings.h"
#include "ops/dynamic_products.h"

namespace tenon::cpu {
namespace {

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

Epilogue::Epilogue(const Request& request, int64_t channels)
    : zero_point_(request.inputs[0].info.quantization.ZeroPoint()),
      data_type_(request.inputs[0].info.type),
      element_size_(request.outputs[0].ElementSize()),
      output_stride_(RowStride(request.outputs[0], channels)),
      bias_size_(request.layer.Input(2) != nullptr ? request.inputs[2].ElementSize() : 0),
      has_residual_(request.fusion.residual != nullptr),
      has_slopes_(request.fusion.slopes != nullptr),
      is_dynamic_(ops::IsDynamicProduct(request.layer.Op())) {
  const Fusion& fusion = request.fusion;
  if (has_residual_) {
    residual_stride_ = RowStride(request.inputs[kResidualSlot], channels);
  }
  if (is_dynamic_) {
    integers_.result_size = sizeof(float);
    has_float_bias_ = bias_size_ != 0 && IsFloat32(request.inputs[2].info);
    has_channel_scales_ = request.inputs[ops::kDynamicScales].Channels() > 1;
  }
  if (IsFloat32(request.inputs[0].info) || is_dynamic_) {
    floats_ = {ActivationOf(fusion.first), ActivationOf(fusion.last)};
    return;
  }
  const TensorInfo& sums = request.layer.Output()->Info();
  integers_.input = FormatOf(request.inputs[0].info);
  integers_.input_size = static_cast<int>(request.inputs[0].ElementSize());
  integers_.bias_size = static_cast<int>(bias_size_);
  integers_.result_size = static_cast<int>(element_size_);
  integers_.keeps_sums = sums.type == DataType::Int32;
  integers_.sums = NarrowingTo(sums, BoundsOf(has_residual_ ? fusion.first : fusion.last));
  if (has_residual_) {
    integers_.add = ArithmeticOf(ops::BinaryFunction::Add, sums, fusion.residual->Info(),
                                 request.outputs[0].info, BoundsOf(fusion.last));
  }
}

void Epilogue::TakeZeroPoint(const Addresses& addresses) const {
  if (is_dynamic_) {
    const auto stored = static_cast<uint8_t>(*addresses.inputs[ops::kDynamicZeroPoints]);
    zero_point_ = data_type_ == DataType::Int8 ? static_cast<int8_t>(stored) : stored;
    integers_.input = FormatOf(data_type_, zero_point_);
  }
}

Destination Epilogue::At(const Addresses& addresses, const float* scales, int64_t row,
                         int64_t channel, int64_t origin) const {
  const float* factors =
      has_slopes_ ? reinterpret_cast<const float*>(addresses.inputs[kSlopesSlot]) : scales;
  const bool has_factors = scales != nullptr || floats_.first.kind == Activation::Kind::Slopes ||
                           floats_.last.kind == Activation::Kind::Slopes;
  Destination to{
      .output = addresses.outputs[0] + ((row - origin) * output_stride_ + channel) * element_size_,
      .output_stride = output_stride_,
      .residual = has_residual_ ? addresses.inputs[kResidualSlot] +
                                      (row * residual_stride_ + channel) * element_size_
                                : nullptr,
      .residual_stride = residual_stride_,
      .bias = bias_size_ != 0 ? addresses.inputs[2] + channel * bias_size_ : nullptr,
      .factors = has_factors ? factors + channel : nullptr,
      .floats = &floats_,
      .integers = &integers_};
  if (is_dynamic_) {
    const auto* given = reinterpret_cast<const float*>(addresses.inputs[ops::kDynamicScales]);
    to.factors = has_channel_scales_ ? given + channel : to.factors;
    to.scaling.scales = has_channel_scales_ ? nullptr : given;
    if (has_float_bias_) {
      to.scaling.bias = static_cast<const float*>(std::exchange(to.bias, nullptr));
    }
  }
  return to;
}

}  // namespace tenon::cpu
