// The files of -w and -v.

#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "options.h"

namespace execute_network {

class ResultFiles {
 public:
  /// Throws if one of them is a file that the program reads, or is another of them.
  explicit ResultFiles(const Options& options);

  /// Throws if this many tensors would leave an earlier run's in one of the files.
  void RequireAllWritten(size_t tensor_count) const;
  /// The files take tensors in turn, and each keeps its last. An open stream gets each at once.
  void AddTensor(std::string text);
  /// Writes them all, or else changes none.
  void WriteTensors() const;
  void WriteGraph(const std::string& text) const;

 private:
  std::filesystem::path graph_file_;
  std::vector<std::filesystem::path> tensor_files_;
  std::vector<std::optional<std::string>> texts_;
  size_t added_ = 0;
};

}  // namespace execute_network
