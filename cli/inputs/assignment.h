// Which of a model's inputs each value of an option is for.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tenon/network.h"

namespace tenon::cli {

/// Their names and types, for a message.
std::string ListPorts(const std::vector<Port>& ports);

/// For each port, the index of the argument that is meant for it. Named arguments take their
/// ports, and those with an empty name fill the remaining ones in order.
std::vector<std::optional<size_t>> Assign(const std::vector<Port>& ports,
                                          const std::vector<std::string>& names,
                                          std::string_view option);

}  // namespace tenon::cli
