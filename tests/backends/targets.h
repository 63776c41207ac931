// The back ends, and their variants, that the harness must run.
#pragma once

#include <string>
#include <vector>

namespace tenon::testing {

struct Target {
  const char* backend;
  /// What the back end must say that it runs on, unless it has a device.
  const char* description;
  /// The environment variable that chooses the variant, by its description.
  const char* variable;
  /// Whether `ExpectWorkloads` and `ExpectNoCopies` apply.
  bool fuses_and_strides;
  bool has_integer_winograd;
  /// It may leave layers to `reference`, and its driver may allocate.
  bool has_device = false;
};

/// The GPU back end that `TENON_EXPECTED_DEVICE` names; or else the instruction sets that
/// `TENON_EXPECTED_ISAS` lists, with spaces between them; or else all that the processor has. No
/// back end is asked, so one that fails to start is noticed.
const std::vector<Target>& ExpectedTargets();

}  // namespace tenon::testing
