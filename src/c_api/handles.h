// What the C interface's opaque handles hold.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "c_api/tensors.h"
#include "tenon/c_api.h"
#include "tenon/engine.h"

namespace tenon::c_api {

/// The arrays that a `tenon_placed_layer` points to.
struct LayerArrays {
  std::vector<const char*> refusing_backends;
  std::vector<const char*> refusal_reasons;
  std::vector<const char*> sources;
};

/// An engine, and the arrays that describe it to C, with the ports of one signature or of the main
/// graph.
struct DescribedEngine {
  DescribedEngine(const Engine& compiled, std::string signature_name);
  DescribedEngine(const DescribedEngine&) = delete;
  DescribedEngine& operator=(const DescribedEngine&) = delete;

  Engine engine;
  std::string signature;
  std::vector<Port> input_ports;
  std::vector<Port> output_ports;
  std::vector<PortArrays> inputs;
  std::vector<PortArrays> outputs;
  std::vector<PortArrays> states;
  std::vector<LayerArrays> layers;
};

}  // namespace tenon::c_api

// NOLINTBEGIN(readability-identifier-naming): the C header names them

struct tenon_network {
  tenon::Network network;
};

struct tenon_engine {
  std::shared_ptr<const tenon::c_api::DescribedEngine> described;
};

struct tenon_context {
  std::shared_ptr<const tenon::c_api::DescribedEngine> described;
  tenon::Context context;
  /// What the `shape` of each output that was given out points into.
  std::deque<tenon::Shape> output_shapes;
  /// Those of the signatures that were selected before.
  std::map<std::string, std::shared_ptr<const tenon::c_api::DescribedEngine>> selected{};
};

struct tenon_state {
  std::map<std::string, tenon::Tensor> tensors;
};

struct tenon_memory {
  tenon::Memory memory;
};

struct tenon_backend_list {
  std::vector<tenon::BackendStatus> statuses;
  /// For each of those, its devices' names.
  std::vector<std::vector<const char*>> devices;
};

// NOLINTEND(readability-identifier-naming)
