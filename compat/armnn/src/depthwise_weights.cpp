#include "depthwise_weights.h"

#include <algorithm>

#include "armnn/TypesUtils.hpp"
#include "errors.h"

namespace armnn::detail {
namespace {

/// The number of places at which a kernel stops along one axis, or 0 if there is none.
int64_t CountStops(int64_t padded, int64_t kernel, int64_t dilation, int64_t stride) {
  const int64_t room = padded - (kernel - 1) * dilation - 1;
  return room >= 0 && stride > 0 ? room / stride + 1 : 0;
}

/// Arm NN accepts weights only if they give the output's declared shape. Where both forms do, the
/// constant flag tells the program's release: it came with the later form, and has been required
/// since 21.11.
bool HasEarlierForm(const TensorInfo& weights, const IConnectableLayer& convolution) {
  const auto& window =
      dynamic_cast<const DepthwiseConvolution2dDescriptor&>(convolution.GetParameters());
  const IInputSlot& data = convolution.GetInputSlot(0);
  const IOutputSlot& result = convolution.GetOutputSlot(0);
  Require<LayerValidationException>(
      weights.GetNumDimensions() == 4 && data.IsTensorInfoSet() && result.IsTensorInfoSet(),
      "a depthwise convolution that is given weights needs them in four dimensions, and "
      "SetTensorInfo on its input and output");
  const TensorShape& input = data.GetTensorInfo().GetShape();
  const TensorShape& output = result.GetTensorInfo().GetShape();
  const unsigned int channels = window.m_DataLayout == DataLayout::NHWC ? 3 : 1;
  const unsigned int rows = window.m_DataLayout == DataLayout::NHWC ? 1 : 2;
  const auto gives_output = [&](unsigned int height, unsigned int width) {
    return output[rows] == CountStops(int64_t{input[rows]} + window.m_PadTop + window.m_PadBottom,
                                      height, window.m_DilationY, window.m_StrideY) &&
           output[rows + 1] ==
               CountStops(int64_t{input[rows + 1]} + window.m_PadLeft + window.m_PadRight, width,
                          window.m_DilationX, window.m_StrideX);
  };
  const TensorShape& shape = weights.GetShape();
  const bool fits_earlier = shape[1] == input[channels] && shape[0] * shape[1] == output[channels];
  const bool fits_later = shape[0] == 1 && shape[3] == output[channels];
  if (!fits_earlier || !fits_later) {
    return fits_earlier;
  }
  const bool gives_earlier = gives_output(shape[2], shape[3]);
  if (gives_earlier != gives_output(shape[1], shape[2])) {
    return gives_earlier;
  }
  // The earlier form had no scales on the last axis.
  const bool has_later_scales = weights.HasPerAxisQuantization() &&
                                weights.GetQuantizationDim() == Optional<unsigned int>(3U);
  return !weights.IsConstant() && !has_later_scales;
}

}  // namespace

std::shared_ptr<const StoredTensor> RearrangeDepthwiseWeights(const Layer& constant) {
  const StoredTensor& given = *constant.tensors[0];
  const TensorShape& shape = given.info.GetShape();
  const OutputSlot& slot = constant.outputs[0];
  if (slot.GetNumConnections() == 0 ||
      !HasEarlierForm(given.info, slot.GetConnection(0)->GetOwningIConnectableLayer())) {
    return nullptr;
  }
  const size_t multiplier = shape[0];
  const size_t channels = shape[1];
  const size_t taps = shape[2] * shape[3];
  const size_t size = GetDataTypeSize(given.info.GetDataType());
  auto result = std::make_shared<StoredTensor>(given);
  result->info.SetShape({1, shape[2], shape[3], shape[0] * shape[1]});
  if (given.info.HasPerAxisQuantization()) {
    result->info.SetQuantizationDim(3U);
  }
  for (size_t index = 0; index < multiplier * channels * taps; ++index) {
    const size_t target =
        (index % taps * channels + index / taps % channels) * multiplier + index / taps / channels;
    std::copy_n(&given.bytes[index * size], size, &result->bytes[target * size]);
  }
  return result;
}

}  // namespace armnn::detail
