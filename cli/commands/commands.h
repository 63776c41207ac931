// The commands. Each prints its result, and throws if it fails.
#pragma once

#include "arguments.h"

namespace tenon::cli {

void RunCommand(const Arguments& arguments);
void BenchCommand(const Arguments& arguments);
void BenchKernelsCommand(const Arguments& arguments);
void InspectCommand(const Arguments& arguments);
void ProfileCommand(const Arguments& arguments);
void CompareCommand(const Arguments& arguments);
void DevicesCommand(const Arguments& arguments);

}  // namespace tenon::cli
