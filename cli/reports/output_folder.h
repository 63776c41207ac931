// The folder of --output-dir, which holds the outputs of one run.
#pragma once

#include <filesystem>

#include "reports/output_files.h"
#include "tenon/context.h"

namespace tenon::cli {

class OutputFolder {
 public:
  /// Throws if writing `count` outputs would replace one of `sources`, or leave beside them an
  /// output_K.npy that cannot be removed because this command did not write it.
  OutputFolder(std::filesystem::path folder, size_t count, Paths sources);

  /// Writes the last run's outputs, and removes an earlier run's further outputs, or else changes
  /// nothing. Processes that write to one folder take turns.
  void Write(const Context& context) const;

 private:
  /// The further outputs that are there now, which another run may change once the folder is
  /// unlocked. Throws as the constructor does.
  Paths CheckedLeftovers() const;

  std::filesystem::path folder_;
  Paths sources_;
  Paths files_;
};

}  // namespace tenon::cli
