#include "base/usable_cores.h"

#include <dirent.h>
#include <pthread.h>
#include <sched.h>
#include <unistd.h>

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

/// Empty if it cannot be read. A `thread` of 0 is the caller.
cpu_set_t MaskOf(pid_t thread) noexcept {
  cpu_set_t mask;
  if (sched_getaffinity(thread, sizeof(mask), &mask) != 0) {
    CPU_ZERO(&mask);
  }
  return mask;
}

/// The main thread's, as the library was loaded.
const cpu_set_t kFirstMask = MaskOf(getpid());

/// Linux has a mask for each thread and none for a process, so this is all that any thread may use.
/// A lone thread cannot show whether it or the process was pinned, and then the first mask decides.
cpu_set_t ProcessMask() {
  cpu_set_t all = MaskOf(0);
  int threads = 0;
  if (DIR* folder = opendir("/proc/self/task")) {
    while (const dirent* entry = readdir(folder)) {
      if (const auto thread = static_cast<pid_t>(NumberIn(entry->d_name)); thread > 0) {
        const cpu_set_t mask = MaskOf(thread);
        CPU_OR(&all, &all, &mask);
        ++threads;
      }
    }
    closedir(folder);
  }
  if (threads <= 1) {
    CPU_OR(&all, &all, &kFirstMask);
  }
  return all;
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

std::vector<int> CoresForThreads(int threads) {
  const cpu_set_t own = MaskOf(0);
  const cpu_set_t mask = CPU_COUNT(&own) >= threads ? own : ProcessMask();
  const int count = CPU_COUNT(&mask);
  std::vector<int> cores;
  for (int core = 0; std::ssize(cores) < count; ++core) {
    if (CPU_ISSET(core, &mask)) {
      cores.push_back(core);
    }
  }
  return cores;
}

int AllowedCores() {
  const cpu_set_t mask = MaskOf(0);
  const int allowed = CPU_COUNT(&mask);
  return allowed > 0 ? allowed : static_cast<int>(std::thread::hardware_concurrency());
}

int UsableCores(int allowed) {
  return std::max(1, std::min(allowed, CgroupCoreLimit("/").value_or(allowed)));
}

}  // namespace tenon
