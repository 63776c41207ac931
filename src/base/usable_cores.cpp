#include "base/usable_cores.h"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <cstdint>
#include <fstream>
#include <string>
#include <thread>

#include "base/arithmetic.h"

namespace tenon {
namespace {

using std::filesystem::path;

/// One group's limit. Version 2 keeps "quota period" in one file, and version 1 in two; a quota of
/// "max" or -1 is no limit.
std::optional<int64_t> GroupLimit(const path& group) {
  int64_t quota = 0;
  int64_t period = 0;
  if (!(std::ifstream(group / "cpu.max") >> quota >> period)) {
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? std::optional(DivideRoundingUp(quota, period)) : std::nullopt;
}

}  // namespace

std::optional<int> CgroupCoreLimit(const path& root) {
  std::optional<int> lowest;
  std::ifstream memberships(root / "proc/self/cgroup");
  // Each line is "id:controllers:/group", with no controllers in version 2.
  for (std::string id, controllers, group; std::getline(memberships, id, ':') &&
                                           std::getline(memberships, controllers, ':') &&
                                           std::getline(memberships, group);) {
    if (!controllers.empty() && ("," + controllers + ",").find(",cpu,") == std::string::npos) {
      continue;
    }
    const path mount = root / "sys/fs/cgroup" / (controllers.empty() ? "" : "cpu");
    // Every ancestor's limit applies, and a container sees its own group as the mount's root.
    for (path level = path(group).relative_path();; level = level.parent_path()) {
      if (const std::optional<int64_t> limit = GroupLimit(mount / level)) {
        lowest = static_cast<int>(std::min<int64_t>(*limit, lowest.value_or(CPU_SETSIZE)));
      }
      if (level.empty()) {
        break;
      }
    }
  }
  return lowest;
}

void KeepToCores(std::thread& thread, const std::vector<int>& cores) {
  cpu_set_t mask;
  CPU_ZERO(&mask);
  for (const int core : cores) {
    CPU_SET(core, &mask);
  }
  if (!cores.empty()) {
    pthread_setaffinity_np(thread.native_handle(), sizeof(mask), &mask);
  }
}

int UsableCores() {
  cpu_set_t mask;
  const int cores = sched_getaffinity(0, sizeof(mask), &mask) == 0
                        ? CPU_COUNT(&mask)
                        : static_cast<int>(std::thread::hardware_concurrency());
  return std::max(1, std::min(cores, CgroupCoreLimit("/").value_or(cores)));
}

}  // namespace tenon
