#include "backends/guarded_memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <new>

namespace tenon::testing {
namespace {

bool IsPoison(const std::byte* begin, const std::byte* end) {
  return begin == end ||
         (*begin == GuardedMemory::kPoison && std::memcmp(begin, begin + 1, end - begin - 1) == 0);
}

void Protect(std::byte* pages, size_t bytes, int protection) {
  if (mprotect(pages, bytes, protection) != 0) {
    throw std::bad_alloc();
  }
}

}  // namespace

GuardedMemory::GuardedMemory(size_t bytes, Edge edge, size_t alignment)
    : bytes_(bytes), page_(sysconf(_SC_PAGESIZE)), usable_bytes_((bytes / page_ + 1) * page_) {
  void* mapping =
      mmap(nullptr, usable_bytes_ + 2 * page_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) {
    throw std::bad_alloc();
  }
  usable_ = static_cast<std::byte*>(mapping) + page_;
  Protect(usable_, usable_bytes_, PROT_READ | PROT_WRITE);
  std::memset(usable_, static_cast<int>(kPoison), usable_bytes_);
  data_ = usable_ + (edge == Edge::Start ? 0 : (usable_bytes_ - bytes) / alignment * alignment);
}

GuardedMemory::~GuardedMemory() {
  munmap(usable_ - page_, usable_bytes_ + 2 * page_);
}

void GuardedMemory::MakeReadOnly() {
  Protect(usable_, usable_bytes_, PROT_READ);
}

bool GuardedMemory::IsSlackIntact() const {
  return IsPoison(usable_, data_) && IsPoison(data_ + bytes_, usable_ + usable_bytes_);
}

void* GuardedAllocator::Allocate(size_t bytes, size_t alignment) {
  auto block = std::make_unique<GuardedMemory>(bytes, edge_, alignment);
  void* memory = block->Data();
  const std::lock_guard lock(mutex_);
  blocks_[memory] = std::move(block);
  return memory;
}

void GuardedAllocator::Free(void* memory, size_t /*bytes*/) noexcept {
  const std::lock_guard lock(mutex_);
  blocks_.erase(memory);
}

bool GuardedAllocator::IsSlackIntact() {
  const std::lock_guard lock(mutex_);
  bool intact = true;
  for (const auto& [memory, block] : blocks_) {
    intact = intact && block->IsSlackIntact();
  }
  return intact;
}

}  // namespace tenon::testing
