#include "backends/targets.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <fstream>
#include <iterator>
#include <set>
#include <sstream>
#include <stdexcept>

namespace tenon::testing {
namespace {

struct InstructionSet {
  const char* name;
  /// In the words of /proc/cpuinfo.
  const char* features;
  bool has_integer_winograd;
};

constexpr auto kInstructionSets = std::to_array<InstructionSet>({
    {"portable", "", true},
    {"avx2", "avx2 fma f16c", true},
    {"avx_vnni", "avx2 avx_vnni", false},
    {"avx512", "avx512f avx512bw avx512dq avx512vl", true},
    {"avx512_vnni", "avx512f avx512bw avx512dq avx512vl avx512_vnni", false},
    {"neon", "asimd", false},
    {"neon_dot", "asimddp", false},
    {"neon_i8mm", "i8mm", false},
});

std::set<std::string> WordsOf(std::istream&& text) {
  return {std::istream_iterator<std::string>(text), {}};
}

std::vector<Target> FindTargets() {
  if (const char* backend = std::getenv("TENON_EXPECTED_DEVICE")) {
    return {{backend, "", "TENON_CPU_ISA", false, false, true}};
  }
  const char* listed = std::getenv("TENON_EXPECTED_ISAS");
  const std::set<std::string> words = listed != nullptr ? WordsOf(std::istringstream(listed))
                                                        : WordsOf(std::ifstream("/proc/cpuinfo"));
  std::vector<Target> targets;
  for (const InstructionSet& set : kInstructionSets) {
    const char* needs = listed != nullptr ? set.name : set.features;
    if (std::ranges::includes(words, WordsOf(std::istringstream(needs)))) {
      targets.push_back({"cpu", set.name, "TENON_CPU_ISA", true, set.has_integer_winograd});
    }
  }
  if (listed != nullptr && (targets.empty() || targets.size() != words.size())) {
    throw std::invalid_argument("TENON_EXPECTED_ISAS must list instruction sets");
  }
  return targets;
}

}  // namespace

const std::vector<Target>& ExpectedTargets() {
  static const std::vector<Target> kTargets = FindTargets();
  return kTargets;
}

}  // namespace tenon::testing
