#include "gpu/common/memory.h"

#include <algorithm>

#include "gpu/common/layout.h"

namespace tenon::gpu {

TensorHandle DeviceMemory::CreateTensorHandle(const TensorInfo& info, bool padded) const {
  if (!padded) {
    return TensorHandleFactory::CreateTensorHandle(info, false);
  }
  const Layout layout(info);
  return {*this, info, layout.GetStrides(), layout.Bytes()};
}

std::vector<Capability> DeviceMemory::GetCapabilities(const Layer& layer,
                                                      const Layer& connected_layer,
                                                      CapabilityClass capability_class) const {
  if (capability_class != CapabilityClass::PaddingRequired) {
    return {};
  }
  // The layer itself stands for the source of its constants.
  const Layer* writer = &connected_layer != &layer ? &connected_layer : nullptr;
  const auto is_padded_input = [&](const Value* value) {
    return value != nullptr && value->Producer() == writer && MayNeedPadding(value->Info().shape);
  };
  const auto is_padded_output = [&](const Value* value) {
    return std::ranges::count(value->Consumers(), &connected_layer) > 0 &&
           MayNeedPadding(value->Info().shape);
  };
  return {{capability_class, std::ranges::any_of(layer.Inputs(), is_padded_input) ||
                                 std::ranges::any_of(layer.Outputs(), is_padded_output)}};
}

std::unique_ptr<Buffer> DeviceMemory::AllocateBuffer(size_t bytes) const {
  return device_.Allocate(bytes);
}

void DeviceMemory::ImportBuffer(const Memory& memory, size_t bytes,
                                std::unique_ptr<Buffer>& buffer) const {
  buffer = nullptr;
  buffer = bytes > 0 ? device_.Import(memory, bytes) : device_.Allocate(1);
}

}  // namespace tenon::gpu
