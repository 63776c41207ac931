#pragma once

#include <memory>

#include "gpu/common/driver.h"

namespace tenon::gpu {

/// Handles to a device's buffers, laid out as layout.h says.
class DeviceMemory final : public TensorHandleFactory {
 public:
  explicit DeviceMemory(Device& device) : device_(device) {}

  std::string_view GetId() const override { return kBackendId; }
  TensorHandle CreateTensorHandle(const TensorInfo& info, bool padded) const override;
  bool SupportsSubTensor(size_t offset) const override { return offset % GetAlignment() == 0; }
  MemorySourceFlags GetImportFlags() const override { return device_.Info().imports; }
  std::vector<Capability> GetCapabilities(const Layer& layer, const Layer& connected_layer,
                                          CapabilityClass capability_class) const override;
  size_t GetAlignment() const override { return device_.Info().alignment; }
  size_t GetImportAlignment() const override { return GetAlignment(); }
  std::unique_ptr<Buffer> AllocateBuffer(size_t bytes) const override;
  void ImportBuffer(const Memory& memory, size_t bytes,
                    std::unique_ptr<Buffer>& buffer) const override;

 private:
  Device& device_;
};

}  // namespace tenon::gpu
