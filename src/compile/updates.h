// Outputs that are an input with something appended or scattered in, as a KV cache is. If such an
// output is carried into that input, the two can share memory, and only the new part is written.
#pragma once

#include <optional>
#include <vector>

#include "compile/program.h"
#include "compile/schedule.h"

namespace tenon {

struct Update {
  Carried variables;
  int input_slot = kNone;
  int output_slot = kNone;
  int task = kNone;
  /// The axis that grows, which may count from the end. A scatter has none.
  std::optional<int> axis;
};

/// Sets `Stage::is_last_reader` for each stage of one of the program's entries.
void MarkLastReaders(const Instructions& instructions, Program& program);

/// Only those in `host`'s memory, where variables are.
std::vector<Update> FindUpdates(const Stage& stage, const Schedule& schedule,
                                const TensorHandleFactory& host);

}  // namespace tenon
