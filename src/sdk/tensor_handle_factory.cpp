#include "tenon/backend/tensor_handle_factory.h"

#include "base/check.h"

namespace tenon {

Buffer::~Buffer() = default;

Memory Buffer::Export(MemorySource source) {
  Fail(ErrorCode::Unsupported, "this buffer cannot be exported as {}", source);
}

TensorHandleFactory::~TensorHandleFactory() = default;

TensorHandle TensorHandleFactory::CreateTensorHandle(const TensorInfo& info,
                                                     bool /*padded*/) const {
  return {*this, info, DenseStrides(info.shape), info.ByteSize()};
}

bool TensorHandleFactory::SupportsSubTensor(size_t /*offset*/) const {
  return false;
}

TensorHandle TensorHandleFactory::CreateSubTensorHandle(const TensorHandle& parent,
                                                        const TensorInfo& info,
                                                        const Strides& strides,
                                                        size_t offset) const {
  Require(&parent.Factory() == this, "'{}' cannot make a sub-tensor of a tensor of '{}'", GetId(),
          parent.Target());
  RequireSupported(SupportsSubTensor(offset), "'{}' allows no sub-tensor at byte {}", GetId(),
                   offset);
  return {parent, info, strides, offset};
}

std::vector<Capability> TensorHandleFactory::GetCapabilities(
    const Layer& /*layer*/, const Layer& /*connected_layer*/,
    CapabilityClass /*capability_class*/) const {
  return {};
}

void TensorHandleFactory::ImportBuffer(const Memory& memory, size_t /*bytes*/,
                                       std::unique_ptr<Buffer>& /*buffer*/) const {
  Fail(ErrorCode::Unsupported, "'{}' cannot import {}", GetId(), memory.Source());
}

}  // namespace tenon
