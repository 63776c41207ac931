#include "base/usable_cores.h"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <thread>

#include "base/arithmetic.h"
#include "base/paths.h"
#include "base/system_text.h"

namespace tenon {
namespace {

/// One group's limit. Version 2 keeps "quota period" in one file, and version 1 in two; a quota of
/// "max" or -1 is no limit.
std::optional<int64_t> GroupLimit(const std::string& group) {
  std::string text = ReadText(group + "/cpu.max");
  if (text.empty()) {
    text = ReadText(group + "/cpu.cfs_quota_us") + " " + ReadText(group + "/cpu.cfs_period_us");
  }
  std::string_view rest = text;
  const int64_t quota = NumberIn(TakeUpTo(rest, ' '));
  const int64_t period = NumberIn(rest);
  return quota > 0 && period > 0 ? std::optional(DivideRoundingUp(quota, period)) : std::nullopt;
}

}  // namespace

std::optional<int> CgroupCoreLimit(const std::string& root) {
  std::optional<int> lowest;
  const std::string memberships = ReadText(PathIn(root, "proc/self/cgroup"));
  // Each line is "id:controllers:/group", with no controllers in version 2.
  for (std::string_view lines = memberships; !lines.empty();) {
    std::string_view group = TakeUpTo(lines, '\n');
    TakeUpTo(group, ':');
    const std::string controllers(TakeUpTo(group, ':'));
    if (!controllers.empty() && ("," + controllers + ",").find(",cpu,") == std::string::npos) {
      continue;
    }
    const std::string mount =
        PathIn(root, controllers.empty() ? "sys/fs/cgroup" : "sys/fs/cgroup/cpu");
    // Every ancestor's limit applies, and a container sees its own group as the mount's root.
    for (std::string level(group == "/" ? "" : group);; level.resize(level.rfind('/'))) {
      if (const std::optional<int64_t> limit = GroupLimit(mount + level)) {
        lowest = static_cast<int>(std::min<int64_t>(*limit, lowest.value_or(CPU_SETSIZE)));
      }
      if (level.find('/') == std::string::npos) {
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

std::vector<int> AllowedCores() {
  cpu_set_t mask;
  std::vector<int> cores;
  const int count = sched_getaffinity(0, sizeof(mask), &mask) == 0 ? CPU_COUNT(&mask) : 0;
  for (int core = 0; std::ssize(cores) < count; ++core) {
    if (CPU_ISSET(core, &mask)) {
      cores.push_back(core);
    }
  }
  return cores;
}

int UsableCores() {
  const size_t allowed = AllowedCores().size();
  const int cores = static_cast<int>(allowed > 0 ? allowed : std::thread::hardware_concurrency());
  return std::max(1, std::min(cores, CgroupCoreLimit("/").value_or(cores)));
}

}  // namespace tenon
