// The back ends, and their variants, that the harness must run.
#pragma once

#include <string>
#include <vector>

namespace tenon::testing {

struct Target {
  const char* backend;
  /// What the back end must say that it runs on.
  const char* description;
  /// The environment variable that chooses the variant, by its description.
  const char* variable;
  /// Whether `ExpectWorkloads` and `ExpectNoCopies` apply.
  bool fuses_and_strides;
  bool has_integer_winograd;
};

/// Those that `TENON_EXPECTED_ISAS` lists, with spaces between them, or else all that the processor
/// has. The back end is not asked, so a variant that fails to start is noticed.
const std::vector<Target>& ExpectedTargets();

}  // namespace tenon::testing
