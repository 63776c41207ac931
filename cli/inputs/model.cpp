#include "inputs/model.h"

#include <algorithm>

namespace tenon::cli {

Network LoadModel(const Arguments& arguments) {
  Network network = Network::Load(arguments.model, arguments.load);
  LoadOptions options = arguments.load;
  for (const Port& port : network.OverridableInputs()) {
    const auto names_port = [&](const std::string& source) {
      return source.starts_with(port.name + "=");
    };
    if (std::ranges::any_of(arguments.inputs.sources, names_port)) {
      options.input_shapes[port.name] = port.info.shape;
    }
  }
  if (options.input_shapes != arguments.load.input_shapes) {
    network = Network::Load(arguments.model, options);
  }
  return network;
}

}  // namespace tenon::cli
