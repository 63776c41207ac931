#pragma once

#include <optional>
#include <string>
#include <thread>
#include <vector>

namespace tenon {

/// How many cores' worth of time this process's control groups allow, rounded up, if they limit it.
/// `root` stands for "/".
std::optional<int> CgroupCoreLimit(const std::string& root);

/// The cores in the calling thread's affinity mask. Empty if it cannot be read.
std::vector<int> AllowedCores();

/// The number of cores in the affinity mask, or the control groups' limit if that is lower. At
/// least 1.
int UsableCores();

/// Lets `thread` run on `cores` alone, unless that is empty.
void KeepToCores(std::thread& thread, const std::vector<int>& cores);

}  // namespace tenon
