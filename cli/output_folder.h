// The folder of --output-dir, which holds the outputs of one run.
#pragma once

#include <filesystem>

#include "output_files.h"
#include "tenon/context.h"

namespace tenon::cli {

class OutputFolder {
 public:
  /// Throws if writing `count` outputs would replace one of `sources`, or leave beside them an
  /// output_K.npy that cannot be removed because this command did not write it.
  OutputFolder(std::filesystem::path folder, size_t count, const Paths& sources);

  /// Writes the last run's outputs, and removes an earlier run's further outputs, or else changes
  /// nothing.
  void Write(const Context& context) const;

 private:
  std::filesystem::path folder_;
  Paths files_;
  Paths leftovers_;
};

}  // namespace tenon::cli
