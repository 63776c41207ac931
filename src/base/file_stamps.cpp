#include "base/file_stamps.h"

#include <linux/fiemap.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <sys/ioctl.h>
#include <sys/vfs.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <new>
#include <span>

namespace tenon {
namespace {

/// Fails unless the file lies on a local disk. An overlay passes it on to the file underneath.
bool MapExtents(int descriptor, uint32_t flags) {
  fiemap request{};
  request.fm_length = 1;
  request.fm_flags = flags;
  return ioctl(descriptor, FS_IOC_FIEMAP, &request) == 0;
}

}  // namespace

bool StampsEveryWrite(int descriptor) {
  constexpr auto kSystems = std::to_array<uint32_t>(
      {EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC, BTRFS_SUPER_MAGIC, F2FS_SUPER_MAGIC});
  struct statfs system{};
  if (fstatfs(descriptor, &system) != 0) {
    return false;
  }
  const auto type = static_cast<uint32_t>(system.f_type);
  return type == OVERLAYFS_SUPER_MAGIC ? MapExtents(descriptor, 0)
                                       : std::ranges::count(kSystems, type) > 0;
}

bool WriteBack(int descriptor) {
  // Not `fdatasync`, which a volatile overlay ignores.
  return MapExtents(descriptor, FIEMAP_FLAG_SYNC);
}

bool IsWrittenBack(int descriptor) {
  constexpr uint32_t kExtents = 32;
  alignas(fiemap) std::array<std::byte, sizeof(fiemap) + kExtents * sizeof(fiemap_extent)> room{};
  auto* request = new (room.data()) fiemap{};
  request->fm_length = FIEMAP_MAX_OFFSET;
  request->fm_extent_count = kExtents;
  while (ioctl(descriptor, FS_IOC_FIEMAP, request) == 0 && request->fm_mapped_extents > 0) {
    for (const fiemap_extent& extent :
         std::span(&request->fm_extents[0], request->fm_mapped_extents)) {
      if ((extent.fe_flags & (FIEMAP_EXTENT_UNKNOWN | FIEMAP_EXTENT_UNWRITTEN)) != 0) {
        return false;
      }
      if ((extent.fe_flags & FIEMAP_EXTENT_LAST) != 0) {
        return true;
      }
      request->fm_start = extent.fe_logical + extent.fe_length;
    }
  }
  return false;
}

}  // namespace tenon
