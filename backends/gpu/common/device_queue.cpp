#include "gpu/common/device_queue.h"

#include <array>
#include <utility>

#include "gpu/common/text.h"

namespace tenon::gpu {
namespace {

using Report = std::array<uint32_t, 4>;
constexpr Report kAllWell{};

}  // namespace

void DeviceQueue::Wait() {
  resources_.GetDevice().Finish();
  if (!std::exchange(expects_status_, false)) {
    return;
  }
  Report report{};
  status_->buffer->Read(0, std::as_writable_bytes(std::span(report)));
  if (report != kAllWell) {
    status_->buffer->Write(0, std::as_bytes(std::span(kAllWell)));
    Fail(ErrorCode::InvalidArgument, "the index {} is out of range for an axis of size {}",
         static_cast<int64_t>(uint64_t{report[2]} << 32 | report[1]), report[3]);
  }
}

uint64_t DeviceQueue::RecordTimestamp() {
  resources_.GetDevice().Finish();
  return Queue::RecordTimestamp();
}

const Location& DeviceQueue::Status() {
  return status_ ? *status_
                 : status_.emplace(resources_.Upload(std::as_bytes(std::span(kAllWell))));
}

}  // namespace tenon::gpu
