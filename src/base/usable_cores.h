#pragma once

#include <optional>
#include <string>
#include <thread>
#include <vector>

namespace tenon {

/// How many cores' worth of time this process's control groups allow, rounded up, if they limit it.
/// `root` stands for "/".
std::optional<int> CgroupCoreLimit(const std::string& root);

/// The cores for so many threads that the calling thread starts: its own if they are enough, and
/// otherwise the whole process's. Empty if they cannot be read.
std::vector<int> CoresForThreads(int threads);

/// The number of cores in the calling thread's affinity mask.
int AllowedCores();
/// That, or the control groups' limit if it is lower. At least 1.
int UsableCores(int allowed = AllowedCores());

/// Lets `thread` run on `cores` alone, unless that is empty.
void KeepToCores(std::thread& thread, const std::vector<int>& cores);

}  // namespace tenon
