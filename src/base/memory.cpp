#include "tenon/memory.h"

#include <linux/dma-buf.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <optional>

#include "base/file_descriptor.h"

namespace tenon {

class Memory::DmaBufMapping {
 public:
  explicit DmaBufMapping(int descriptor) : descriptor_(DuplicateDescriptor(descriptor)) {
    struct stat status{};
    fstat(*descriptor_, &status);
    // Before Linux 5.3 all dma-bufs have one inode, and tell their size only through a seek.
    if (status.st_size > 0) {
      inode_ = {status.st_dev, status.st_ino};
    }
    const off_t size = status.st_size > 0 ? status.st_size : lseek(*descriptor_, 0, SEEK_END);
    Require(size > 0, "descriptor {} is not a dma-buf, or is empty", descriptor);
    size_ = size;
    address_ = mmap(nullptr, size_, PROT_READ | PROT_WRITE, MAP_SHARED, *descriptor_, 0);
    if (address_ == MAP_FAILED) {
      writable_ = false;
      address_ = mmap(nullptr, size_, PROT_READ, MAP_SHARED, *descriptor_, 0);
    }
    if (address_ == MAP_FAILED) {
      Fail(ErrorCode::Io, "cannot map dma-buf {}: {}", descriptor, LastSystemError());
    }
  }
  DmaBufMapping(const DmaBufMapping&) = delete;
  DmaBufMapping& operator=(const DmaBufMapping&) = delete;
  ~DmaBufMapping() { munmap(address_, size_); }

  int Descriptor() const { return *descriptor_; }
  void* Address() const { return address_; }
  size_t Size() const { return size_; }
  bool IsWritable() const { return writable_; }
  bool IsSameBuffer(const DmaBufMapping& other) const {
    return this == &other || (inode_ && inode_ == other.inode_);
  }

  void Synchronize(uint64_t phase, bool write) const {
    dma_buf_sync request{phase | (write ? DMA_BUF_SYNC_RW : DMA_BUF_SYNC_READ)};
    while (ioctl(*descriptor_, DMA_BUF_IOCTL_SYNC, &request) != 0) {
      if (errno == ENOTTY) {
        return;  // Plain shared memory, which is always coherent.
      }
      if (errno != EINTR && errno != EAGAIN) {
        Fail(ErrorCode::Io, "cannot synchronize a dma-buf: {}", LastSystemError());
      }
    }
  }

 private:
  std::shared_ptr<const int> descriptor_;
  std::optional<std::pair<dev_t, ino_t>> inode_;
  void* address_ = nullptr;
  size_t size_ = 0;
  bool writable_ = true;
};

std::string ToString(MemorySource source) {
  switch (source) {
    case MemorySource::Malloc:
      return "host memory";
    case MemorySource::DmaBuf:
      return "a dma-buf";
    case MemorySource::GlBuffer:
      return "a GL buffer";
    case MemorySource::ClBuffer:
      return "an OpenCL buffer";
  }
  return "unknown memory";
}

Memory Memory::FromPointer(void* data, size_t size) {
  // Even an empty range has an address, so that a null pointer always means a device's memory.
  alignas(64) static std::byte no_bytes;
  Require(data != nullptr || size == 0, "the pointer to {} bytes is null", size);
  Memory memory;
  memory.pointer_ = data != nullptr ? data : &no_bytes;
  memory.size_ = size;
  memory.writable_ = true;
  return memory;
}

Memory Memory::FromPointer(const void* data, size_t size) {
  Memory memory = FromPointer(const_cast<void*>(data), size);
  memory.writable_ = false;
  return memory;
}

Memory Memory::FromDmaBuf(int descriptor) {
  Memory memory;
  memory.mapping_ = std::make_shared<const DmaBufMapping>(descriptor);
  memory.source_ = MemorySource::DmaBuf;
  memory.pointer_ = memory.mapping_->Address();
  memory.handle_ = memory.mapping_->Descriptor();
  memory.size_ = memory.mapping_->Size();
  memory.writable_ = memory.mapping_->IsWritable();
  return memory;
}

Memory Memory::FromDevice(MemorySource source, uintptr_t handle, size_t size) {
  Require(source == MemorySource::GlBuffer || source == MemorySource::ClBuffer,
          "{} is not a device's: use FromPointer or FromDmaBuf", source);
  Memory memory;
  memory.source_ = source;
  memory.handle_ = handle;
  memory.size_ = size;
  memory.writable_ = true;
  return memory;
}

Memory Memory::From(size_t offset) const {
  Require(offset <= size_, "the offset {} is past the end of {} bytes", offset, size_);
  Memory part = *this;
  part.pointer_ = pointer_ != nullptr ? static_cast<std::byte*>(pointer_) + offset : nullptr;
  part.offset_ += offset;
  part.size_ -= offset;
  return part;
}

bool Memory::Overlaps(size_t size, const Memory& other, size_t other_size) const {
  const auto meet = [&](uintptr_t start, uintptr_t other_start) {
    return size > 0 && other_size > 0 && start < other_start + other_size &&
           other_start < start + size;
  };
  if (mapping_ != nullptr && other.mapping_ != nullptr) {
    return mapping_->IsSameBuffer(*other.mapping_) && meet(offset_, other.offset_);
  }
  if (pointer_ != nullptr && other.pointer_ != nullptr) {
    return meet(reinterpret_cast<uintptr_t>(pointer_), reinterpret_cast<uintptr_t>(other.pointer_));
  }
  return source_ == other.source_ && handle_ == other.handle_ && meet(offset_, other.offset_);
}

void Memory::BeginCpuAccess(bool write) const {
  if (mapping_ != nullptr) {
    mapping_->Synchronize(DMA_BUF_SYNC_START, write);
  }
}

void Memory::EndCpuAccess(bool write) const {
  if (mapping_ != nullptr) {
    mapping_->Synchronize(DMA_BUF_SYNC_END, write);
  }
}

Allocator::~Allocator() = default;

}  // namespace tenon
