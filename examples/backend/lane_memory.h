// The example device's memory. The device works on four floats at a time. Its softmax reads whole
// lanes, so it needs each row padded to a multiple of four; its other layers take any dense tensor.
#pragma once

#include <tenon/backend/backend.h>

#include <cstddef>
#include <memory>
#include <vector>

namespace example {

inline constexpr int64_t kLanes = 4;

class LaneBuffer final : public tenon::Buffer {
 public:
  explicit LaneBuffer(size_t bytes) : storage_(bytes), address_(storage_.data()), bytes_(bytes) {}

  void Adopt(void* address, size_t bytes) {
    address_ = address;
    bytes_ = bytes;
  }

  void* Map(bool /*blocking*/) override { return address_; }
  tenon::Memory Export(tenon::MemorySource /*source*/) override {
    return tenon::Memory::FromPointer(address_, bytes_);
  }

 private:
  std::vector<std::byte> storage_;
  void* address_;
  size_t bytes_;
};

class LaneFactory final : public tenon::TensorHandleFactory {
 public:
  std::string_view GetId() const override { return "lanes"; }

  tenon::TensorHandle CreateTensorHandle(const tenon::TensorInfo& info,
                                         bool padded) const override {
    tenon::TensorInfo stored = info;
    if (padded) {
      int64_t& row = stored.shape[stored.shape.Rank() - 1];
      row = (row + kLanes - 1) / kLanes * kLanes;
    }
    return {*this, info, tenon::DenseStrides(stored.shape), stored.ByteSize()};
  }

  std::vector<tenon::Capability> GetCapabilities(
      const tenon::Layer& layer, const tenon::Layer& /*connected_layer*/,
      tenon::CapabilityClass capability_class) const override {
    if (capability_class != tenon::CapabilityClass::PaddingRequired ||
        !layer.Op().Is<tenon::ops::Softmax>()) {
      return {};
    }
    // An unknown length is -1, which is no multiple of four either.
    const tenon::Shape& shape = layer.Output()->Info().shape;
    return {{capability_class, shape[shape.Rank() - 1] % kLanes != 0}};
  }

  tenon::MemorySourceFlags GetImportFlags() const override { return {tenon::MemorySource::Malloc}; }
  tenon::MemorySourceFlags GetExportFlags() const override { return {tenon::MemorySource::Malloc}; }
  size_t GetAlignment() const override { return kLanes * sizeof(float); }

  std::unique_ptr<tenon::Buffer> AllocateBuffer(size_t bytes) const override {
    return std::make_unique<LaneBuffer>(bytes);
  }

  void ImportBuffer(const tenon::Memory& memory, size_t bytes,
                    std::unique_ptr<tenon::Buffer>& buffer) const override {
    if (buffer == nullptr) {
      buffer = std::make_unique<LaneBuffer>(0);
    }
    static_cast<LaneBuffer&>(*buffer).Adopt(memory.Pointer(), bytes);
  }
};

}  // namespace example
