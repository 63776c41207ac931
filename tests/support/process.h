// What this process holds of the system's.
#pragma once

#include <unistd.h>

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <string>

namespace tenon::testing {

inline int64_t CountEntries(const std::filesystem::path& folder) {
  return std::distance(std::filesystem::directory_iterator(folder), {});
}

inline int64_t OpenDescriptors() {
  return CountEntries("/proc/self/fd");
}

inline int64_t RunningThreads() {
  return CountEntries("/proc/self/task");
}

/// The mappings of files whose path has `part` in it.
inline int64_t MappingsOf(const std::string& part) {
  std::ifstream maps("/proc/self/maps");
  int64_t count = 0;
  for (std::string line; std::getline(maps, line);) {
    count += line.find(part) != std::string::npos ? 1 : 0;
  }
  return count;
}

/// An empty folder that goes, with all that is in it, when this does.
class ScratchFolder {
 public:
  ScratchFolder() { std::filesystem::create_directory(path_); }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() { std::filesystem::remove_all(path_); }

  const std::filesystem::path& Path() const { return path_; }
  std::filesystem::path Write(const std::string& name, const std::string& contents) const {
    std::ofstream(path_ / name, std::ios::binary) << contents;
    return path_ / name;
  }

 private:
  std::filesystem::path path_ =
      std::filesystem::temp_directory_path() / ("tenon-test-" + std::to_string(getpid()));
};

}  // namespace tenon::testing
