#include "base/core_speeds.h"

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <functional>

#include "base/check.h"
#include "base/paths.h"
#include "base/system_text.h"
#include "base/usable_cores.h"

namespace tenon {
namespace {

/// Cores of one kind differ a little, by their highest clock rates.
bool IsClearlySlower(int64_t speed, int64_t other) {
  return speed * 5 <= other * 4;
}

/// Intel's hybrid chips list their small cores, which have half the vector units, as "8-15,20".
std::vector<int> ReadHybridSpeeds(const std::filesystem::path& root, int count) {
  const std::string text = ReadText(PathIn(root, "sys/devices/cpu_atom/cpus"));
  std::vector<int> speeds(text.empty() ? 0 : count, 2);
  for (std::string_view ranges = text; !ranges.empty();) {
    std::string_view range = TakeUpTo(ranges, ',');
    const int64_t first = NumberIn(TakeUpTo(range, '-'));
    const int64_t last = range.empty() ? first : NumberIn(range);
    for (int64_t core = first; core <= last && core < count; ++core) {
      speeds[core] = 1;
    }
  }
  return speeds;
}

}  // namespace

CoreSpeeds::CoreSpeeds(std::vector<int> speeds, std::span<const int> usable, int threads) {
  std::vector<int> busy;
  for (const int core : usable) {
    if (core >= std::ssize(speeds) || speeds[core] <= 0) {
      return;
    }
    busy.push_back(speeds[core]);
  }
  std::ranges::sort(busy, std::greater());
  if (threads < 2 || busy.empty() || !IsClearlySlower(busy.back(), busy.front())) {
    return;
  }
  // The kernel puts busy threads on the quickest cores, and one thread is the slow one itself.
  busy.resize(std::min<size_t>(busy.size(), threads - 1));
  reserves_.resize(speeds.size());
  for (const int core : usable) {
    for (const int other : busy) {
      reserves_[core] += IsClearlySlower(speeds[core], other) ? other / speeds[core] : 0;
    }
  }
}

CoreSpeeds CoreSpeeds::OfThisMachine(const std::vector<int>& cores, int threads) {
  const std::vector<int> usable = cores.empty() ? CoresForThreads(threads) : cores;
  if (usable.empty()) {
    return {};
  }
  if (const char* given = std::getenv("TENON_CORE_SPEEDS"); given != nullptr && *given != '\0') {
    return {ParseCoreSpeeds(given), usable, threads};
  }
  return {ReadCoreSpeeds("/", std::ranges::max(usable) + 1), usable, threads};
}

int64_t CoreSpeeds::TasksToLeave(int core) const {
  return core >= 0 && core < std::ssize(reserves_) ? reserves_[core] : 0;
}

std::vector<int> ReadCoreSpeeds(const std::filesystem::path& root, int count) {
  std::vector<int> speeds = ReadHybridSpeeds(root, count);
  for (int core = static_cast<int>(speeds.size()); core < count; ++core) {
    const std::string text =
        ReadText(PathIn(root, Format("sys/devices/system/cpu/cpu{}/cpu_capacity", core)));
    if (text.empty() && core == 0) {
      break;
    }
    speeds.push_back(static_cast<int>(NumberIn(text)));
  }
  return speeds;
}

std::vector<int> ParseCoreSpeeds(std::string_view list) {
  std::vector<int> speeds;
  for (std::string_view rest = list; !rest.empty();) {
    const std::string_view word = TakeUpTo(rest, ',');
    int speed = 0;
    const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), speed);
    Require(error == std::errc() && end == word.data() + word.size() && speed > 0,
            "TENON_CORE_SPEEDS is '{}'; unset it, or give each core a whole number above 0, as in "
            "400,400,1024,1024",
            list);
    speeds.push_back(speed);
  }
  return speeds;
}

}  // namespace tenon
