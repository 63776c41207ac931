#include "gpu/common/resources.h"

#include "gpu/common/text.h"

namespace tenon::gpu {

Resources::Resources(std::shared_ptr<Device> device, BackendEnvironment environment)
    : device_(std::move(device)),
      environment_(std::move(environment)),
      nothing_(device_->Allocate(kQuadBytes)) {}

Location Resources::Upload(std::span<const std::byte> bytes) const {
  Location location{.buffer = device_->Allocate(std::max(bytes.size(), kQuadBytes)),
                    .bytes = bytes.size()};
  location.buffer->Write(0, bytes);
  return location;
}

Location Resources::GetResident(const Resident& resident) {
  const std::lock_guard lock(mutex_);
  Location& location = residents_[{resident.identity, resident.name}];
  if (location.buffer == nullptr) {
    location = Upload(resident.make());
  }
  return location;
}

Range Resources::CheckedRange(Buffer* buffer, size_t offset, size_t bytes) const {
  const size_t most = device_->Info().most_array_bytes;
  RefuseUnless(bytes <= most,
               "with these shapes it needs a buffer of {} bytes, and the device's limit is {}; fix "
               "the model's shapes, so that the layer goes to the next back end",
               bytes, most);
  return bytes > 0 ? Range{buffer, offset, bytes} : Range{nothing_.get(), 0, kQuadBytes};
}

}  // namespace tenon::gpu
