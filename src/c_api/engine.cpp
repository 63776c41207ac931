// Compiling and inspecting engines, and listing back ends, from C.
#include <algorithm>
#include <string>

#include "c_api/handles.h"
#include "c_api/reports.h"
#include "c_api/status.h"
#include "tenon/option_table.h"

using namespace tenon;
using namespace tenon::c_api;

namespace {

std::vector<std::filesystem::path> ReadPaths(const char* const* paths, size_t count,
                                             const char* name) {
  const std::vector<std::string> strings = ReadStrings(paths, count, name);
  return {strings.begin(), strings.end()};
}

std::vector<std::string> ReadBackends(const tenon_compile_options& given) {
  if (given.backend_count == 0 && given.backends != nullptr) {
    Refuse("backends is set, and backend_count is 0");
  }
  return ReadStrings(given.backends, given.backend_count, "backends");
}

std::map<std::string, std::string> ReadPins(const tenon_compile_options& given) {
  const auto layers = ReadStrings(given.pinned_layers, given.pin_count, "pinned_layers");
  const auto backends = ReadStrings(given.pinned_backends, given.pin_count, "pinned_backends");
  std::map<std::string, std::string> pins;
  for (size_t pin = 0; pin < given.pin_count; ++pin) {
    if (!pins.emplace(layers[pin], backends[pin]).second) {
      Refuse("the layer '" + layers[pin] + "' is pinned twice");
    }
  }
  return pins;
}

std::map<std::string, DeviceChoice> ReadDevices(const tenon_compile_options& given) {
  std::map<std::string, DeviceChoice> devices;
  for (size_t index = 0; index < given.device_count; ++index) {
    const auto& [backend, device, context, display] = (&Need(given.devices, "devices"))[index];
    const DeviceChoice choice{device != nullptr ? device : "", context, display};
    if (!devices.emplace(&Need(backend, "a device's back end"), choice).second) {
      Refuse("the back end '" + std::string(backend) + "' has two devices");
    }
  }
  return devices;
}

/// C's struct, with a namesake for each option that C spells in another way.
struct GivenOptions : tenon_compile_options {
  std::vector<std::string> backends = ReadBackends(*this);
  std::vector<std::filesystem::path> backend_directories = ReadPaths(
      tenon_compile_options::backend_directories, backend_directory_count, "backend_directories");
  std::map<std::string, std::string> pinned_layers = ReadPins(*this);
  std::map<std::string, DeviceChoice> devices = ReadDevices(*this);
  int32_t optimize = no_optimize;
  size_t winograd = no_winograd;
  // C has no asynchronous runs.
  int concurrent_runs = 0;
  int queue_capacity = 0;
};

CompileOptions ReadCompileOptions(const GivenOptions& given) {
  CompileOptions options;
  ForEachOption(kTakeOption, given, options);
  return options;
}

const DescribedEngine& Described(const tenon_engine* engine) {
  return *Need(engine, "engine").described;
}

size_t FindPort(const std::vector<Port>& ports, const char* name, const std::string& side) {
  const std::string wanted = &Need(name, "name");
  std::string names;
  for (size_t index = 0; index < ports.size(); ++index) {
    if (ports[index].name == wanted) {
      return index;
    }
    names += (index == 0 ? "'" : ", '") + ports[index].name + "'";
  }
  Refuse("there is no " + side + " named '" + wanted + "'; the network has: " + names);
}

std::vector<Port> Renamed(std::vector<Port> ports, const std::map<std::string, int>& aliases) {
  for (const auto& [alias, index] : aliases) {
    ports[index].name = alias;
  }
  return ports;
}

struct LayerMembers : tenon_placed_layer {
  Skipped refusals;
  Skipped sources;
  Skipped outputs;
};

struct StatusMembers : tenon_backend_status {
  Skipped devices;
};

}  // namespace

DescribedEngine::DescribedEngine(const Engine& compiled, std::string signature_name)
    : engine(compiled),
      signature(std::move(signature_name)),
      input_ports(engine.Inputs()),
      output_ports(engine.Outputs()),
      states(engine.States().begin(), engine.States().end()) {
  if (!signature.empty()) {
    const auto found = std::ranges::find(engine.Signatures(), signature, &Signature::name);
    if (found == engine.Signatures().end()) {
      // A context knows why.
      engine.CreateContext().SelectSignature(signature);
    }
    input_ports = Renamed(found->input_ports, found->inputs);
    output_ports = Renamed(found->output_ports, found->outputs);
  }
  inputs = std::vector<PortArrays>(input_ports.begin(), input_ports.end());
  outputs = std::vector<PortArrays>(output_ports.begin(), output_ports.end());
  for (const PlacedLayer& layer : engine.GetPlacement().layers) {
    layers.push_back({TextsOf(layer.refusals, &Refusal::backend),
                      TextsOf(layer.refusals, &Refusal::reason),
                      TextsOf(layer.sources, &SourceLayer::name)});
  }
}

tenon_status tenon_compile(const tenon_network* network, const tenon_compile_options* options,
                           tenon_engine** engine) {
  return Create(__func__, engine, [&] {
    const Engine compiled =
        Compile(Need(network, "network").network, ReadCompileOptions({ReadOptions(options)}));
    return std::make_shared<DescribedEngine>(compiled, "");
  });
}

void tenon_engine_destroy(tenon_engine* engine) {
  delete engine;
}

tenon_status tenon_engine_get_info(const tenon_engine* engine, tenon_engine_info* info) {
  return Guard(__func__, [&] {
    const Engine& compiled = Described(engine).engine;
    // These stop the build when C's struct gains a count, or a placement a list.
    static_assert(!field_detail::kHasMoreFields<tenon_engine_info, 9>);
    const auto& [backends, layers, edges] = compiled.GetPlacement();
    Write(info, "info",
          {.struct_size = sizeof(*info),
           .input_count = Described(engine).inputs.size(),
           .output_count = Described(engine).outputs.size(),
           .backend_count = backends.size(),
           .layer_count = layers.size(),
           .edge_count = edges.size(),
           .threads = static_cast<size_t>(compiled.Threads()),
           .state_count = compiled.States().size(),
           .signature_count = compiled.Signatures().size()});
  });
}

tenon_status tenon_engine_get_input(const tenon_engine* engine, size_t index, tenon_port* port) {
  return Guard(__func__, [&] {
    Write(port, "port", At(Described(engine).inputs, index, "input").Describe());
  });
}

tenon_status tenon_engine_get_output(const tenon_engine* engine, size_t index, tenon_port* port) {
  return Guard(__func__, [&] {
    Write(port, "port", At(Described(engine).outputs, index, "output").Describe());
  });
}

tenon_status tenon_engine_get_state(const tenon_engine* engine, size_t index, tenon_port* port) {
  return Guard(__func__, [&] {
    Write(port, "port", At(Described(engine).states, index, "state").Describe());
  });
}

tenon_status tenon_engine_get_signature(const tenon_engine* engine, size_t index,
                                        const char** name) {
  return Guard(__func__, [&] {
    Need(name, "name") = At(Described(engine).engine.Signatures(), index, "signature").name.c_str();
  });
}

tenon_status tenon_engine_for_signature(const tenon_engine* engine, const char* name,
                                        tenon_engine** view) {
  return Create(__func__, view, [&] {
    return std::make_shared<DescribedEngine>(Described(engine).engine, &Need(name, "name"));
  });
}

tenon_status tenon_engine_find_input(const tenon_engine* engine, const char* name, size_t* index) {
  return Guard(__func__, [&] {
    Need(index, "index") = FindPort(Described(engine).input_ports, name, "input");
  });
}

tenon_status tenon_engine_find_output(const tenon_engine* engine, const char* name, size_t* index) {
  return Guard(__func__, [&] {
    Need(index, "index") = FindPort(Described(engine).output_ports, name, "output");
  });
}

tenon_status tenon_engine_get_backend(const tenon_engine* engine, size_t index,
                                      tenon_placed_backend* backend) {
  return Guard(__func__, [&] {
    const auto& backends = Described(engine).engine.GetPlacement().backends;
    Write(backend, "backend", Mirror<tenon_placed_backend>(At(backends, index, "back end")));
  });
}

tenon_status tenon_engine_get_layer(const tenon_engine* engine, size_t index,
                                    tenon_placed_layer* layer) {
  return Guard(__func__, [&] {
    const DescribedEngine& described = Described(engine);
    const PlacedLayer& placed = At(described.engine.GetPlacement().layers, index, "layer");
    const LayerArrays& arrays = described.layers[index];
    tenon_placed_layer mirror = Mirror<LayerMembers>(placed);
    mirror.refusing_backends = arrays.refusing_backends.data();
    mirror.refusal_reasons = arrays.refusal_reasons.data();
    mirror.refusal_count = arrays.refusal_reasons.size();
    mirror.sources = arrays.sources.data();
    mirror.source_count = arrays.sources.size();
    Write(layer, "layer", mirror);
  });
}

tenon_status tenon_engine_get_edge(const tenon_engine* engine, size_t index,
                                   tenon_placed_edge* edge) {
  return Guard(__func__, [&] {
    const PlacedEdge& placed = At(Described(engine).engine.GetPlacement().edges, index, "edge");
    Write(edge, "edge", Mirror<tenon_placed_edge>(placed));
  });
}

tenon_status tenon_engine_get_memory(const tenon_engine* engine, tenon_engine_memory* usage) {
  return Guard(__func__, [&] {
    Write(usage, "usage", Mirror<tenon_engine_memory>(Described(engine).engine.GetMemoryUsage()));
  });
}

tenon_status tenon_engine_trim(const tenon_engine* engine) {
  return Guard(__func__, [&] { Described(engine).engine.Trim(); });
}

tenon_status tenon_list_backends(const char* const* directories, size_t directory_count,
                                 tenon_backend_list** list, size_t* count) {
  return Create(__func__, list, [&] {
    Need(count, "count") = 0;
    tenon_backend_list result;
    result.statuses = ListBackends(ReadPaths(directories, directory_count, "directories"));
    for (const BackendStatus& status : result.statuses) {
      result.devices.push_back(TextsOf(status.devices));
    }
    *count = result.statuses.size();
    return result;
  });
}

tenon_status tenon_backend_list_get(const tenon_backend_list* list, size_t index,
                                    tenon_backend_status* status) {
  return Guard(__func__, [&] {
    const BackendStatus& found = At(Need(list, "list").statuses, index, "back end");
    tenon_backend_status mirror = Mirror<StatusMembers>(found);
    (found.available ? mirror.description : mirror.failure) = mirror.detail;
    mirror.devices = list->devices[index].data();
    mirror.device_count = found.devices.size();
    Write(status, "status", mirror);
  });
}

void tenon_backend_list_destroy(tenon_backend_list* list) {
  delete list;
}
