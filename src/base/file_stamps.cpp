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
#include <span>

namespace tenon {
namespace {

/// Where a file's data lies. Only a file on a local disk has such a map, and an overlay passes the
/// question on to the file underneath.
class ExtentMap {
 public:
  /// Reads the first extents from `start` on, and returns whether it could.
  bool Read(int descriptor, uint64_t start, uint32_t flags) {
    fiemap& request = Request();
    request.fm_start = start;
    request.fm_length = FIEMAP_MAX_OFFSET;
    request.fm_flags = flags;
    request.fm_extent_count = kExtents;
    return ioctl(descriptor, FS_IOC_FIEMAP, &request) == 0;
  }
  std::span<const fiemap_extent> Extents() {
    return {&Request().fm_extents[0], Request().fm_mapped_extents};
  }

 private:
  static constexpr uint32_t kExtents = 8;

  fiemap& Request() { return *reinterpret_cast<fiemap*>(room_.data()); }

  alignas(fiemap) std::array<std::byte, sizeof(fiemap) + kExtents * sizeof(fiemap_extent)> room_{};
};

}  // namespace

bool StampsEveryWrite(int descriptor) {
  constexpr auto kSystems = std::to_array<uint32_t>(
      {EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC, BTRFS_SUPER_MAGIC, F2FS_SUPER_MAGIC});
  struct statfs system{};
  if (fstatfs(descriptor, &system) != 0) {
    return false;
  }
  const auto type = static_cast<uint32_t>(system.f_type);
  return type == OVERLAYFS_SUPER_MAGIC ? ExtentMap().Read(descriptor, 0, 0)
                                       : std::ranges::count(kSystems, type) > 0;
}

bool WriteBack(int descriptor) {
  // Not `fdatasync`, which a volatile overlay ignores.
  return ExtentMap().Read(descriptor, 0, FIEMAP_FLAG_SYNC);
}

bool IsWrittenBack(int descriptor) {
  ExtentMap map;
  for (uint64_t start = 0; map.Read(descriptor, start, 0) && !map.Extents().empty();) {
    for (const fiemap_extent& extent : map.Extents()) {
      if ((extent.fe_flags & (FIEMAP_EXTENT_UNKNOWN | FIEMAP_EXTENT_UNWRITTEN)) != 0) {
        return false;
      }
      if ((extent.fe_flags & FIEMAP_EXTENT_LAST) != 0) {
        return true;
      }
      start = extent.fe_logical + extent.fe_length;
    }
  }
  return false;
}

}  // namespace tenon
