#include "armnn/ModelParser.hpp"

#include <algorithm>

#include "conversions.h"
#include "errors.h"
#include "graph.h"

namespace armnn::detail {
namespace {

/// An .armnn file has ids of its own. In other formats, ports are numbered from `first`.
std::vector<Binding> StoredBindings(const tenon::Network& network, const std::string& side,
                                    int first) {
  const std::map<std::string, std::string> metadata = network.Metadata();
  std::vector<Binding> bindings;
  for (const tenon::Port& port : side == "input" ? network.Inputs() : network.Outputs()) {
    const auto index = static_cast<int>(bindings.size());
    const auto id = metadata.find("armnn." + side + "." + std::to_string(index) + ".id");
    bindings.push_back({port.name, id != metadata.end() ? std::stoi(id->second) : first + index,
                        FromTenon(port.info)});
  }
  return bindings;
}

/// Programs size their buffers by the infos, which therefore show an open batch as 1.
bool FixBatches(const tenon::Network& network, tenon::LoadOptions& options) {
  bool has_open_batch = false;
  for (tenon::Port& port : network.Inputs()) {
    tenon::Shape& shape = port.info.shape;
    if (shape.Rank() > 0 && shape[0] == tenon::Shape::kUnknown) {
      shape[0] = 1;
      options.input_shapes[port.name] = shape;
      has_open_batch = true;
    }
  }
  return has_open_batch;
}

}  // namespace

template <class Load>
INetworkPtr ModelParser::Parse(const Load& load, const Shapes& shapes) {
  tenon::LoadOptions options;
  for (const auto& [name, shape] : shapes) {
    options.input_shapes[name] = ToTenon(shape);
  }
  Model model = Translated<ParseException>([&] { return load(options); });
  tenon::Network nominal = model.network;
  if (FixBatches(model.network, options)) {
    try {
      nominal = load(options).network;
    } catch (const tenon::Error& error) {
      ARMNN_LOG(info) << "the model's first dimension stays open: " << error.what();
    }
  }
  const std::vector<Binding> inputs = StoredBindings(nominal, "input", 0);
  const std::vector<Binding> outputs =
      StoredBindings(nominal, "output", static_cast<int>(inputs.size()));
  model.serialized = nominal.Metadata()["format"] == "armnn" ? model.serialized : nullptr;

  INetworkPtr network = INetwork::Create();
  Graph::Of(*network).AddWhole(inputs, outputs);
  Graph::Of(*network).SetModel(std::move(model));
  inputs_.clear();
  outputs_.clear();
  for (const Binding& binding : inputs) {
    inputs_.emplace_back(binding.name, BindingPointInfo(binding.id, binding.info));
  }
  for (const Binding& binding : outputs) {
    outputs_.emplace_back(binding.name, BindingPointInfo(binding.id, binding.info));
  }
  return network;
}

INetworkPtr ModelParser::ParseFile(const char* path, const Shapes& shapes) {
  Require(path != nullptr, "the model's path is null");
  return Parse(
      [&](tenon::LoadOptions options) {
        // A program may go on to overwrite the file, as Arm NN's parsers allow.
        options.copy_file = true;
        return Model{tenon::Network::Load(path, options), nullptr};
      },
      shapes);
}

INetworkPtr ModelParser::ParseBytes(std::vector<uint8_t> bytes, const Shapes& shapes) {
  const auto file = std::make_shared<const std::vector<uint8_t>>(std::move(bytes));
  const auto load = [&](const tenon::LoadOptions& options) {
    return Model{tenon::Network::Load(std::as_bytes(std::span(*file)), file, options), file};
  };
  return Parse(load, shapes);
}

BindingPointInfo ModelParser::Find(const Bindings& bindings, const std::string& name) {
  std::string names;
  for (const auto& [known, binding] : bindings) {
    if (known == name) {
      return binding;
    }
    names += " '" + known + "'";
  }
  Throw<ParseException>("there is no tensor '", name, "' among", names);
}

std::vector<std::string> ModelParser::NamesOf(const Bindings& bindings) {
  std::vector<std::string> names(bindings.size());
  std::ranges::transform(bindings, names.begin(), &Bindings::value_type::first);
  return names;
}

}  // namespace armnn::detail
