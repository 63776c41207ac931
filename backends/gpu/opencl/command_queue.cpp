#include "gpu/opencl/command_queue.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "gpu/common/text.h"

namespace tenon::gpu {

CommandQueue::CommandQueue(cl_context context, cl_device_id device)
    : queue_(CallChecked("clCreateCommandQueue", clCreateCommandQueue, context, device, 0)) {}

cl_command_queue CommandQueue::Get() const {
  process_.Require();
  if (is_lost_) {
    Fail(ErrorCode::BackendFailure, "the OpenCL device was lost: compile the model again");
  }
  return queue_.get();
}

void CommandQueue::CheckWait(cl_int status, std::string_view call) {
  if (status != CL_SUCCESS) {
    is_lost_ = true;
    Fail(ErrorCode::BackendFailure, "the OpenCL device was lost: {} gave the error {}", call,
         status);
  }
}

void CommandQueue::Enqueue(cl_kernel kernel, size_t group, const Dispatch& dispatch) {
  cl_command_queue queue = Get();
  const std::lock_guard lock(mutex_);
  ++enqueued_;
  cl_uint place = 0;
  const auto set = [&](size_t size, const void* value) {
    Check(clSetKernelArg(kernel, place++, size, value), "clSetKernelArg");
  };
  for (const Range& range : dispatch.ranges) {
    auto& buffer = static_cast<ClBuffer&>(*range.buffer);
    if (buffer.host_ != nullptr && buffer.mapping_ != nullptr) {
      borrowed_.push_back(&buffer);
      Check(buffer.EnqueueUnmap(), "clEnqueueUnmapMemObject");
    }
    cl_mem memory = buffer.memory_.get();
    const cl_ulong offset = buffer.offset_ + range.offset;
    set(sizeof(cl_mem), static_cast<const void*>(&memory));
    set(sizeof offset, &offset);
  }
  set(dispatch.parameters.size() * sizeof(int32_t), dispatch.parameters.data());
  const size_t count = (dispatch.parameters[0] + group - 1) / group * group;
  Check(clEnqueueNDRangeKernel(queue, kernel, 1, nullptr, &count, &group, 0, nullptr, nullptr),
        "clEnqueueNDRangeKernel");
}

void CommandQueue::Finish() {
  cl_command_queue queue = Get();
  std::unique_lock lock(mutex_);
  if (finished_ == enqueued_) {
    return;
  }
  for (; !borrowed_.empty(); borrowed_.pop_back()) {
    borrowed_.back()->EnqueueMap();
  }
  const uint64_t count = enqueued_;
  cl_event last = nullptr;
  CheckWait(clEnqueueMarkerWithWaitList(queue, 0, nullptr, &last), "clEnqueueMarkerWithWaitList");
  lock.unlock();
  // Unlike `clFinish`, an event tells of a kernel that failed.
  const Owned<cl_event, clReleaseEvent> owned(last);
  CheckWait(clWaitForEvents(1, &last), "clWaitForEvents");
  finished_ = count;
}

ClBuffer::ClBuffer(CommandQueue& queue, OwnedMemory memory, size_t offset, size_t bytes)
    : queue_(queue), memory_(std::move(memory)), offset_(offset), bytes_(bytes) {}

ClBuffer::ClBuffer(CommandQueue& queue, OwnedMemory memory, const Memory& host, size_t bytes)
    : queue_(queue),
      memory_(std::move(memory)),
      bytes_(bytes),
      host_(static_cast<std::byte*>(host.Pointer())),
      access_(host.IsWritable() ? CL_MAP_READ | CL_MAP_WRITE : CL_MAP_READ) {
  EnqueueMap();
  queue_.Finish();
}

ClBuffer::~ClBuffer() {
  if (!queue_.process_.IsThis()) {
    std::ignore = memory_.release();
    return;
  }
  {
    const std::lock_guard lock(queue_.mutex_);
    std::erase(queue_.borrowed_, this);
    EnqueueUnmap();
  }
  // The driver keeps its own memory for the kernels that still use it, but cannot keep the host's.
  if (host_ != nullptr) {
    clFinish(queue_.queue_.get());
  }
}

void ClBuffer::EnqueueMap() {
  mapping_ = CallChecked("clEnqueueMapBuffer", clEnqueueMapBuffer, queue_.Get(), memory_.get(),
                         CL_FALSE, access_, offset_, bytes_, 0, nullptr, nullptr);
  ++queue_.enqueued_;
}

cl_int ClBuffer::EnqueueUnmap() noexcept {
  return mapping_ == nullptr
             ? CL_SUCCESS
             : clEnqueueUnmapMemObject(queue_.queue_.get(), memory_.get(),
                                       std::exchange(mapping_, nullptr), 0, nullptr, nullptr);
}

void* ClBuffer::Map(bool blocking) {
  if (host_ == nullptr) {
    EnqueueMap();
  }
  if (blocking) {
    WaitForMap();
  }
  return host_ != nullptr ? host_ : mapping_;
}

void ClBuffer::Unmap() noexcept {
  if (host_ == nullptr && EnqueueUnmap() != CL_SUCCESS) {
    queue_.is_lost_ = true;
  }
}

bool ClBuffer::Read(size_t offset, std::span<std::byte> target) {
  if (target.empty()) {
    return true;
  }
  queue_.Finish();
  if (host_ != nullptr) {
    std::ranges::copy(std::span(host_ + offset, target.size()), target.begin());
  } else {
    Check(clEnqueueReadBuffer(queue_.Get(), memory_.get(), CL_TRUE, offset_ + offset, target.size(),
                              target.data(), 0, nullptr, nullptr),
          "clEnqueueReadBuffer");
  }
  return true;
}

bool ClBuffer::Write(size_t offset, std::span<const std::byte> source) {
  if (host_ != nullptr) {
    queue_.Finish();
    std::ranges::copy(source, host_ + offset);
  } else if (!source.empty()) {
    Check(clEnqueueWriteBuffer(queue_.Get(), memory_.get(), CL_TRUE, offset_ + offset,
                               source.size(), source.data(), 0, nullptr, nullptr),
          "clEnqueueWriteBuffer");
  }
  return true;
}

}  // namespace tenon::gpu
