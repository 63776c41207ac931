// The files that a command writes. `tenon` and `ExecuteNetwork` both go through here.
#pragma once

#include <filesystem>
#include <initializer_list>
#include <string_view>
#include <vector>

#include "tenon/network.h"

namespace tenon::cli {

using Paths = std::vector<std::filesystem::path>;

/// The file that `network` was loaded from, and those of its external data.
Paths ModelFiles(const std::filesystem::path& model, const Network& network);

/// Whether `path` leads to standard output, to standard error, or to a descriptor's /dev/fd/N.
bool IsOpenStream(const std::filesystem::path& path);

/// Throws if a destination is one of the `sources`, or another destination, by any name or link.
/// Pipes and devices keep nothing that could be lost, and pass. Outputs may share an open stream.
void CheckDestinations(const Paths& destinations, const Paths& sources);

/// Replaces a set of files together: after a failure, all are as they were.
class OutputFiles {
 public:
  OutputFiles() = default;
  OutputFiles(const OutputFiles&) = delete;
  OutputFiles& operator=(const OutputFiles&) = delete;
  /// Undoes all that was not committed.
  ~OutputFiles();

  /// A link is followed. What cannot be replaced, such as a pipe, is written at once, and an open
  /// stream goes on after what has been printed.
  void Write(const std::filesystem::path& path, std::initializer_list<std::string_view> parts);
  void Write(const std::filesystem::path& path, std::string_view bytes) { Write(path, {bytes}); }
  void Remove(const std::filesystem::path& path);
  void Commit();

 private:
  struct Change {
    std::filesystem::path path;
    /// Hidden files beside `path`, or empty: the new contents, and the old once they are set aside.
    std::filesystem::path incoming{};
    std::filesystem::path outgoing{};
    bool has_arrived = false;
  };

  std::vector<Change> changes_;
};

}  // namespace tenon::cli
