// Outputs that are an input with something appended or scattered in, as a KV cache is. If such an
// output is carried into that input, the two can share memory, and only the new part is written.
#pragma once

#include <vector>

#include "compile/program.h"

namespace tenon {

/// Sets `Stage::is_last_reader` for each stage of one of the program's entries.
void MarkLastReaders(const Instructions& instructions, Program& program);

/// Only those in `host`'s memory, where variables are.
std::vector<Update> FindUpdates(const Stage& stage, const TensorHandleFactory& host);

}  // namespace tenon
