#include "depthwise_weights.h"

#include <algorithm>

#include "armnn/Logging.hpp"
#include "errors.h"

namespace armnn::detail {
namespace {

bool HasEarlierForm(const TensorShape& weights, const IConnectableLayer& convolution) {
  const auto& descriptor =
      dynamic_cast<const DepthwiseConvolution2dDescriptor&>(convolution.GetParameters());
  const IInputSlot& data = convolution.GetInputSlot(0);
  const IOutputSlot& result = convolution.GetOutputSlot(0);
  Require<LayerValidationException>(
      weights.GetNumDimensions() == 4 && data.IsTensorInfoSet() && result.IsTensorInfoSet(),
      "a depthwise convolution that is given weights needs them in four dimensions, and "
      "SetTensorInfo on its input and output");
  const unsigned int axis = descriptor.m_DataLayout == DataLayout::NHWC ? 3 : 1;
  const unsigned int inputs = data.GetTensorInfo().GetShape()[axis];
  const unsigned int outputs = result.GetTensorInfo().GetShape()[axis];
  const bool fits_earlier = weights[1] == inputs && weights[0] * inputs == outputs;
  if (fits_earlier && weights[0] == 1 && weights[3] == outputs &&
      weights.GetNumElements() > outputs) {
    ARMNN_LOG(warning) << "the depthwise weights " << weights
                       << " are taken as [M, I, H, W]; if they are "
                       << "[1, H, W, I * M], connect them as a constant layer";
  }
  return fits_earlier;
}

}  // namespace

std::shared_ptr<const StoredTensor> RearrangeDepthwiseWeights(const Layer& constant) {
  const StoredTensor& given = *constant.tensors[0];
  const TensorShape& shape = given.info.GetShape();
  const OutputSlot& slot = constant.outputs[0];
  if (slot.GetNumConnections() == 0 ||
      !HasEarlierForm(shape, slot.GetConnection(0)->GetOwningIConnectableLayer())) {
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
