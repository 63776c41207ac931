#pragma once

#include <atomic>
#include <mutex>
#include <vector>

#include "gpu/common/device.h"
#include "gpu/common/process.h"
#include "gpu/opencl/api.h"

namespace tenon::gpu {

class ClBuffer;

/// A device's one queue, which is in order. Any thread may call it.
class CommandQueue {
 public:
  CommandQueue(cl_context context, cl_device_id device);

  /// Throws if the device has been lost.
  cl_command_queue Get() const;
  bool IsLost() const { return is_lost_; }

  void Enqueue(cl_kernel kernel, size_t group, const Dispatch& dispatch);
  void Finish();
  /// As `Check`, for a call that waited for kernels, whose failure leaves nothing to trust.
  void CheckWait(cl_int status, std::string_view call);

 private:
  friend class ClBuffer;

  Process process_;
  OwnedQueue queue_;
  std::atomic<bool> is_lost_ = false;
  /// Counts of launches and maps, so that there is no wait for nothing.
  std::atomic<uint64_t> enqueued_ = 0;
  std::atomic<uint64_t> finished_ = 0;
  std::mutex mutex_;
  /// The buffers over host memory that kernels have been given since the last wait.
  std::vector<ClBuffer*> borrowed_;
};

class ClBuffer final : public Buffer {
 public:
  /// The `bytes` of `memory` from `offset`.
  ClBuffer(CommandQueue& queue, OwnedMemory memory, size_t offset, size_t bytes);
  /// A buffer over `host`. OpenCL lets the processor use such memory only while it is mapped, so it
  /// stays mapped except from a kernel's launch to the next wait.
  ClBuffer(CommandQueue& queue, OwnedMemory memory, const Memory& host, size_t bytes);
  ClBuffer(const ClBuffer&) = delete;
  ClBuffer& operator=(const ClBuffer&) = delete;
  ~ClBuffer() override;

  void* Map(bool blocking) override;
  void WaitForMap() override { queue_.Finish(); }
  void Unmap() noexcept override;
  bool Read(size_t offset, std::span<std::byte> target) override;
  bool Write(size_t offset, std::span<const std::byte> source) override;

 private:
  friend class CommandQueue;

  void EnqueueMap();
  cl_int EnqueueUnmap() noexcept;

  CommandQueue& queue_;
  OwnedMemory memory_;
  size_t offset_ = 0;
  size_t bytes_;
  std::byte* host_ = nullptr;
  cl_map_flags access_ = CL_MAP_READ | CL_MAP_WRITE;
  void* mapping_ = nullptr;
};

}  // namespace tenon::gpu
