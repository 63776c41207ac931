#include "inputs/assignment.h"

#include <algorithm>
#include <utility>

#include "reports/text.h"

namespace tenon::cli {

std::string ListPorts(const std::vector<Port>& ports) {
  const auto describe = [](const Port& port) {
    return Format("'{}' ({})", port.name, ToString(port.info));
  };
  return ports.empty() ? "none" : JoinEach(ports, describe);
}

std::vector<std::optional<size_t>> Assign(const std::vector<Port>& ports,
                                          const std::vector<std::string>& names,
                                          std::string_view option) {
  std::vector<std::optional<size_t>> assigned(ports.size());
  for (size_t index = 0; index < names.size(); ++index) {
    if (names[index].empty()) {
      continue;
    }
    const auto port = std::ranges::find(ports, names[index], &Port::name);
    if (port == ports.end()) {
      Fail("the model has no input named '{}'; its inputs are: {}", names[index], ListPorts(ports));
    }
    if (std::exchange(assigned[port - ports.begin()], index)) {
      Fail("{} names '{}' twice; give each input once", option, names[index]);
    }
  }
  for (size_t index = 0; index < names.size(); ++index) {
    if (!names[index].empty()) {
      continue;
    }
    const auto slot = std::ranges::find_if(assigned, [](const auto& taken) { return !taken; });
    if (slot == assigned.end()) {
      Fail("{} has {}, too many for the model; its inputs are: {}", option,
           Counted(names.size(), "value"), ListPorts(ports));
    }
    *slot = index;
  }
  return assigned;
}

}  // namespace tenon::cli
