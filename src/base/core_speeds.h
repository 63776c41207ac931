// Chips such as Arm's big.LITTLE ones mix quick cores with slow ones. A loop ends with its last
// task, so a slow core that takes one late holds all the others back.
#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string_view>
#include <vector>

namespace tenon {

/// The relative speeds of the cores that a pool's threads may run on.
class CoreSpeeds {
 public:
  /// Cores that are all alike.
  CoreSpeeds() = default;
  /// `speeds` is by the number of the core, and `threads` share those that are `usable`.
  CoreSpeeds(std::vector<int> speeds, std::span<const int> usable, int threads);

  /// From `TENON_CORE_SPEEDS`, or else from the kernel. Empty `cores` stands for the affinity mask.
  static CoreSpeeds OfThisMachine(const std::vector<int>& cores, int threads);

  bool AreUneven() const { return !reserves_.empty(); }
  /// A thread on `core` should start no task if this many or fewer are left: threads on quicker
  /// cores would finish them all sooner than it finished one.
  int64_t TasksToLeave(int core) const;

 private:
  /// By the number of the core.
  std::vector<int64_t> reserves_;
};

/// What the kernel says of cores 0 to `count` - 1. Empty if it does not say. `root` stands for "/".
std::vector<int> ReadCoreSpeeds(const std::filesystem::path& root, int count);

/// From a list such as "400,400,1024,1024". Throws if it is no such list.
std::vector<int> ParseCoreSpeeds(std::string_view list);

}  // namespace tenon
