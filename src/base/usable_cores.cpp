#include "base/usable_cores.h"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdint>
#include <cstdio>
#include <string>
#include <string_view>
#include <thread>

#include "base/arithmetic.h"

namespace tenon {
namespace {

using std::filesystem::path;

/// Empty if it cannot be read. Streams would set up a locale, which a small model's start notices.
std::string ReadText(const path& file) {
  std::string text;
  if (std::FILE* stream = std::fopen(file.c_str(), "re")) {
    std::array<char, 512> chunk{};
    while (const size_t count = std::fread(chunk.data(), 1, chunk.size(), stream)) {
      text.append(chunk.data(), count);
    }
    std::fclose(stream);
  }
  return text;
}

/// Removes what comes before the next `separator`, and that too, and returns the former.
std::string_view TakeUpTo(std::string_view& text, char separator) {
  const std::string_view part = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(part.size() + 1, text.size()));
  return part;
}

/// Zero unless the text starts with a number.
int64_t NumberIn(std::string_view text) {
  int64_t number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number);
  return number;
}

/// One group's limit. Version 2 keeps "quota period" in one file, and version 1 in two; a quota of
/// "max" or -1 is no limit.
std::optional<int64_t> GroupLimit(const path& group) {
  std::string text = ReadText(group / "cpu.max");
  if (text.empty()) {
    text = ReadText(group / "cpu.cfs_quota_us") + " " + ReadText(group / "cpu.cfs_period_us");
  }
  std::string_view rest = text;
  const int64_t quota = NumberIn(TakeUpTo(rest, ' '));
  const int64_t period = NumberIn(rest);
  return quota > 0 && period > 0 ? std::optional(DivideRoundingUp(quota, period)) : std::nullopt;
}

}  // namespace

std::optional<int> CgroupCoreLimit(const path& root) {
  std::optional<int> lowest;
  const std::string memberships = ReadText(root / "proc/self/cgroup");
  // Each line is "id:controllers:/group", with no controllers in version 2.
  for (std::string_view lines = memberships; !lines.empty();) {
    std::string_view group = TakeUpTo(lines, '\n');
    TakeUpTo(group, ':');
    const std::string controllers(TakeUpTo(group, ':'));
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
