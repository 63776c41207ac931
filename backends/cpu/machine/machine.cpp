#include "cpu/machine/machine.h"

#if defined(__x86_64__)
#include <cpuid.h>
#include <unistd.h>
#elif defined(__aarch64__)
#include <sys/auxv.h>
#endif

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cstdlib>

#include "base/check.h"
#include "base/fork.h"
#include "base/system_text.h"

namespace tenon::cpu {
namespace {

constexpr Features FeatureIf(bool has, Features feature) {
  return has ? feature : 0;
}

#if defined(__x86_64__)

/// EAX, EBX, ECX and EDX, for what not every compiler's `__builtin_cpu_supports` knows.
/// In a virtual machine, each call takes microseconds. A processor with AVX2 has leaves 1 and 7.
std::array<unsigned, 4> Identify(unsigned leaf, unsigned subleaf) {
  std::array<unsigned, 4> words{};
  __cpuid_count(leaf, subleaf, words[0], words[1], words[2], words[3]);
  return words;
}

void AskProcessor(Machine& machine) {
  using namespace feature;
  machine.cache_bytes = sysconf(_SC_LEVEL2_CACHE_SIZE);
  machine.last_cache_bytes = sysconf(_SC_LEVEL3_CACHE_SIZE);
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") ||
      (Identify(1, 0)[2] & bit_F16C) == 0) {
    return;
  }
  machine.core = __builtin_cpu_is("intel") ? Core::Intel : Core::Other;
#if defined(TENON_EMULATES_X86)
  machine.features = kAvx2 | kAvxVnni | kAvx512 | kAvx512Vnni;
#else
  machine.features =
      kAvx2 |
      FeatureIf(Identify(7, 0)[0] >= 1 && (Identify(7, 1)[0] & bit_AVXVNNI) != 0, kAvxVnni) |
      FeatureIf(__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                    __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl"),
                kAvx512) |
      FeatureIf(__builtin_cpu_supports("avx512vnni"), kAvx512Vnni);
#endif
}

#else

void AskProcessor(Machine& machine) {
#if defined(__aarch64__)
  // The kernel reports only what every core has.
  machine.features = FeatureIf((getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0, feature::kDot) |
                     FeatureIf((getauxval(AT_HWCAP2) & HWCAP2_I8MM) != 0, feature::kI8mm);
#endif
  // The size is in KiB, and the map has a hexadecimal bit for each core that shares the cache.
  const std::string cache = "/sys/devices/system/cpu/cpu0/cache/index2/";
  int sharers = 0;
  for (const char digit : ReadText(cache + "shared_cpu_map")) {
    const size_t bits = std::string_view("0123456789abcdef").find(digit);
    sharers += bits < 16 ? std::popcount(bits) : 0;
  }
  machine.cache_bytes = NumberIn(ReadText(cache + "size")) * 1024 / std::max(sharers, 1);
  machine.last_cache_bytes =
      NumberIn(ReadText("/sys/devices/system/cpu/cpu0/cache/index3/size")) * 1024;
}

#endif

Machine FindMachine() {
  Machine machine{};
  AskProcessor(machine);
  return machine;
}

void BoundCaches(Machine& machine) {
  constexpr int64_t kUsualBytes = 512 * 1024;
  // Smaller blocks would cost more than the misses that they save, and larger ones gain nothing.
  constexpr int64_t kLeastBytes = 256 * 1024;
  constexpr int64_t kMostBytes = 1024 * 1024;
  // Many cores share a larger one.
  constexpr int64_t kMostLastBytes = 6 * 1024 * 1024;
  machine.cache_bytes = machine.cache_bytes > 0
                            ? std::clamp(machine.cache_bytes, kLeastBytes, kMostBytes)
                            : kUsualBytes;
  machine.last_cache_bytes = machine.last_cache_bytes > 0
                                 ? std::min(machine.last_cache_bytes, kMostLastBytes)
                                 : kMostLastBytes;
}

/// Empty if the variable is not set.
std::string_view Setting(const char* variable) {
  const char* text = std::getenv(variable);
  return text != nullptr ? text : "";
}

void ReplaceSize(const char* variable, int64_t& bytes) {
  const std::string_view text = Setting(variable);
  if (text.empty()) {
    return;
  }
  int32_t kibibytes = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), kibibytes);
  if (error != std::errc() || end != text.data() + text.size() || kibibytes <= 0) {
    Fail(ErrorCode::InvalidArgument,
         "{} is '{}', which is not a size; unset it, or give KiB, such as 512", variable, text);
  }
  bytes = int64_t{kibibytes} * 1024;
}

Core CoreNamed(std::string_view name) {
  // In the order of the enumerators.
  static constexpr std::array<std::string_view, 2> kNames = {"other", "intel"};
  const auto* found = std::ranges::find(kNames, name);
  if (found == kNames.end()) {
    Fail(ErrorCode::InvalidArgument,
         "TENON_CPU_CORE is '{}', which is not a kind of core; unset it, or use one of: {}", name,
         Join(kNames));
  }
  return static_cast<Core>(found - kNames.begin());
}

}  // namespace

Machine DescribeMachine() {
  const ForkDelay no_fork;
  static const Machine kFound = FindMachine();
  Machine machine = kFound;
  if (const std::string_view name = Setting("TENON_CPU_CORE"); !name.empty()) {
    machine.core = CoreNamed(name);
  }
  ReplaceSize("TENON_CPU_CACHE", machine.cache_bytes);
  ReplaceSize("TENON_CPU_LAST_CACHE", machine.last_cache_bytes);
  BoundCaches(machine);
  return machine;
}

}  // namespace tenon::cpu
