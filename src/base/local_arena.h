#pragma once

#include <cstddef>
#include <memory_resource>

namespace tenon {

/// Memory for short-lived `std::pmr` containers. The first `kBytes` lie in the object itself, and
/// nothing is freed before it ends.
template <size_t kBytes>
class LocalArena : public std::pmr::monotonic_buffer_resource {
 public:
  LocalArena() : monotonic_buffer_resource(&bytes_, kBytes) {}

 private:
  alignas(std::max_align_t) std::byte bytes_[kBytes];
};

}  // namespace tenon
