// ExecuteNetwork's command line, with the spellings of Arm NN's program of that name.

#pragma once

#include <optional>
#include <string>
#include <vector>

namespace execute_network {

struct Options {
  std::string model;
  std::vector<std::string> backends;
  std::vector<std::string> input_names;
  std::vector<std::string> output_names;
  std::vector<std::string> input_files;
  std::vector<std::string> output_files;
  /// Empty, or one for each of `input_names`.
  std::vector<std::vector<unsigned>> input_shapes;
  size_t iterations = 1;
  /// Zero leaves the number to the back end.
  unsigned threads = 0;
  bool quiet = false;
  bool profile = false;
  bool write_dot = false;
  bool fast_math = false;
  bool float16 = false;
};

/// Gives nothing if it printed the help. Throws for wrong usage, and for a flag of the original
/// that something else in Tenon replaces.
std::optional<Options> ParseOptions(int count, const char* const* words);

}  // namespace execute_network
