// Compiling and inspecting engines, and listing back ends, from C.
#include <algorithm>
#include <string>

#include "c_api/handles.h"
#include "c_api/status.h"

using namespace tenon;
using namespace tenon::c_api;

namespace {

std::vector<std::filesystem::path> ReadPaths(const char* const* paths, size_t count,
                                             const char* name) {
  const std::vector<std::string> strings = ReadStrings(paths, count, name);
  return {strings.begin(), strings.end()};
}

/// Zero keeps an option's default. Any other value reverses that of a `bool`, as a flag does.
template <class Given, class Option>
void Take(Given given, Option& option) {
  if (given == Given{}) {
    return;
  }
  if constexpr (std::is_same_v<Option, bool>) {
    option = !option;
  } else {
    option = static_cast<Option>(given);
  }
}

CompileOptions ReadCompileOptions(const tenon_compile_options& given) {
  CompileOptions options;
  if (given.backend_count > 0) {
    options.backends = ReadStrings(given.backends, given.backend_count, "backends");
  } else if (given.backends != nullptr) {
    Refuse("backends is set, and backend_count is 0");
  }
  options.backend_directories =
      ReadPaths(given.backend_directories, given.backend_directory_count, "backend_directories");
  const auto layers = ReadStrings(given.pinned_layers, given.pin_count, "pinned_layers");
  const auto backends = ReadStrings(given.pinned_backends, given.pin_count, "pinned_backends");
  for (size_t pin = 0; pin < given.pin_count; ++pin) {
    if (!options.pinned_layers.emplace(layers[pin], backends[pin]).second) {
      Refuse("the layer '" + layers[pin] + "' is pinned twice");
    }
  }
  Take(given.threads, options.threads);
  Take(given.plan_cache_size, options.plan_cache_size);
  Take(given.strict, options.strict);
  Take(given.no_optimize, options.optimize);
  Take(given.no_winograd, options.winograd);
  Take(given.prefer_memory, options.prefer_memory);
  Take(given.cache_dir, options.cache_dir);
  Take(given.max_cache_bytes, options.max_cache_bytes);
  Take(given.float16_storage, options.float16_storage);
  Take(given.tune, options.tune);
  Take(given.max_memory_bytes, options.max_memory_bytes);
  for (size_t index = 0; index < given.device_count; ++index) {
    const tenon_device_choice& choice = (&Need(given.devices, "devices"))[index];
    const std::string backend = &Need(choice.backend, "a device's back end");
    const DeviceChoice device{choice.device != nullptr ? choice.device : "", choice.context,
                              choice.display};
    if (!options.devices.emplace(backend, device).second) {
      Refuse("the back end '" + backend + "' has two devices");
    }
  }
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

/// C's codes follow the enumeration, from 1.
constexpr size_t CodeOf(EdgeStrategy strategy) {
  return TENON_EDGE_DIRECT_COMPATIBILITY + static_cast<size_t>(strategy);
}

static_assert(CodeOf(EdgeStrategy::CopyToTarget) == TENON_EDGE_COPY_TO_TARGET);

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
    LayerArrays& arrays = layers.emplace_back();
    for (const Refusal& refusal : layer.refusals) {
      arrays.refusing_backends.push_back(refusal.backend.c_str());
      arrays.refusal_reasons.push_back(refusal.reason.c_str());
    }
    for (const SourceLayer& source : layer.sources) {
      arrays.sources.push_back(source.name.c_str());
    }
  }
}

tenon_status tenon_compile(const tenon_network* network, const tenon_compile_options* options,
                           tenon_engine** engine) {
  return Create(__func__, engine, [&] {
    const Engine compiled =
        Compile(Need(network, "network").network, ReadCompileOptions(ReadOptions(options)));
    return std::make_unique<tenon_engine>(
        tenon_engine{std::make_shared<DescribedEngine>(compiled, "")});
  });
}

void tenon_engine_destroy(tenon_engine* engine) {
  delete engine;
}

tenon_status tenon_engine_get_info(const tenon_engine* engine, tenon_engine_info* info) {
  return Guard(__func__, [&] {
    const Engine& compiled = Described(engine).engine;
    const Placement& placement = compiled.GetPlacement();
    Write(info, "info",
          {.struct_size = sizeof(*info),
           .input_count = Described(engine).inputs.size(),
           .output_count = Described(engine).outputs.size(),
           .backend_count = placement.backends.size(),
           .layer_count = placement.layers.size(),
           .edge_count = placement.edges.size(),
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
    return std::make_unique<tenon_engine>(tenon_engine{
        std::make_shared<DescribedEngine>(Described(engine).engine, &Need(name, "name"))});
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
    const PlacedBackend& placed =
        At(Described(engine).engine.GetPlacement().backends, index, "back end");
    Write(backend, "backend",
          {.struct_size = sizeof(*backend),
           .id = placed.id.c_str(),
           .description = placed.description.c_str()});
  });
}

tenon_status tenon_engine_get_layer(const tenon_engine* engine, size_t index,
                                    tenon_placed_layer* layer) {
  return Guard(__func__, [&] {
    const DescribedEngine& described = Described(engine);
    const PlacedLayer& placed = At(described.engine.GetPlacement().layers, index, "layer");
    const LayerArrays& arrays = described.layers[index];
    Write(layer, "layer",
          {.struct_size = sizeof(*layer),
           .name = placed.name.c_str(),
           .op = placed.op.c_str(),
           .backend = placed.backend.c_str(),
           .refusing_backends = arrays.refusing_backends.data(),
           .refusal_reasons = arrays.refusal_reasons.data(),
           .refusal_count = arrays.refusal_reasons.size(),
           .sources = arrays.sources.data(),
           .source_count = arrays.sources.size(),
           .workload = static_cast<uint64_t>(placed.workload)});
  });
}

tenon_status tenon_engine_get_edge(const tenon_engine* engine, size_t index,
                                   tenon_placed_edge* edge) {
  return Guard(__func__, [&] {
    const PlacedEdge& placed = At(Described(engine).engine.GetPlacement().edges, index, "edge");
    Write(edge, "edge",
          {.struct_size = sizeof(*edge),
           .tensor = placed.tensor.c_str(),
           .from_layer = placed.from_layer.c_str(),
           .to_layer = placed.to_layer.c_str(),
           .from_backend = placed.from_backend.c_str(),
           .to_backend = placed.to_backend.c_str(),
           .reason = placed.reason.c_str(),
           .strategy = CodeOf(placed.strategy)});
  });
}

tenon_status tenon_engine_get_memory(const tenon_engine* engine, tenon_engine_memory* usage) {
  return Guard(__func__, [&] {
    const EngineMemory memory = Described(engine).engine.GetMemoryUsage();
    Write(usage, "usage",
          {.struct_size = sizeof(*usage),
           .weight_bytes = memory.weight_bytes,
           .total_bytes = memory.total_bytes,
           .cached_plans = static_cast<size_t>(memory.cached_plans)});
  });
}

tenon_status tenon_engine_trim(const tenon_engine* engine) {
  return Guard(__func__, [&] { Described(engine).engine.Trim(); });
}

tenon_status tenon_list_backends(const char* const* directories, size_t directory_count,
                                 tenon_backend_list** list, size_t* count) {
  return Create(__func__, list, [&] {
    Need(count, "count") = 0;
    auto result = std::make_unique<tenon_backend_list>();
    result->statuses = ListBackends(ReadPaths(directories, directory_count, "directories"));
    *count = result->statuses.size();
    return result;
  });
}

tenon_status tenon_backend_list_get(const tenon_backend_list* list, size_t index,
                                    tenon_backend_status* status) {
  return Guard(__func__, [&] {
    const BackendStatus& found = At(Need(list, "list").statuses, index, "back end");
    Write(status, "status",
          {.struct_size = sizeof(*status),
           .id = found.id.c_str(),
           .path = found.path.c_str(),
           .description = found.available ? found.detail.c_str() : nullptr,
           .failure = found.available ? nullptr : found.detail.c_str()});
  });
}

void tenon_backend_list_destroy(tenon_backend_list* list) {
  delete list;
}
