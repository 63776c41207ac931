#pragma once

#include <string_view>

namespace tenon::fuzz {

/// Loads the model, and compiles and runs it on both built-in back ends, with tame inputs and with
/// hostile ones. It returns whether that works or is refused with an `Error`.
void TryModel(std::string_view model);

}  // namespace tenon::fuzz
