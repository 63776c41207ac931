#pragma once

#include <iostream>
#include <string>

#include "armnn/TypesUtils.hpp"

#define ARMNN_FALLTHROUGH [[fallthrough]]

namespace armnn {

enum class LogSeverity { Trace, Debug, Info, Warning, Error, Fatal };

/// The "debug output" is standard error.
void ConfigureLogging(bool to_standard_output, bool to_debug_output, LogSeverity severity);
bool NeonDetected();
std::string GetVersion();

}  // namespace armnn
