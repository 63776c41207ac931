// What `Compile` decided, and why.
#pragma once

#include <string>
#include <vector>

#include "tenon/export.h"
#include "tenon/network.h"

namespace tenon {

/// How a tensor passes from the layer that writes it to a layer that reads it.
enum class EdgeStrategy {
  DirectCompatibility,  ///< Both use one factory's handle.
  ExportToTarget,       ///< The reader's factory imports the writer's memory.
  CopyToTarget,         ///< The values are copied.
};

TENON_API std::string ToString(EdgeStrategy strategy);

struct Refusal {
  std::string backend;
  std::string reason;

  TENON_FIELDS(backend, reason)
};

/// A layer of the rewritten network.
struct PlacedLayer {
  Guid guid{};
  std::string name;
  std::string op;
  /// Empty for what the runtime does itself: steering a branch or a loop, and shape arithmetic,
  /// which is worked out once for each plan and never runs.
  std::string backend;
  /// The back ends that were asked first.
  std::vector<Refusal> refusals;
  /// The workload that runs it. Layers that a back end fused have the same one.
  Guid workload{};
  /// The model's layers that it came from.
  std::vector<SourceLayer> sources;
  std::vector<TensorInfo> outputs;

  TENON_FIELDS(guid, name, op, backend, refusals, workload, sources, outputs)
};

/// An edge between two workloads, or between one and the "application", or the "runtime", which
/// holds the states, and the tensors that pass between stages and into branches and loops.
struct PlacedEdge {
  std::string tensor;
  std::string from_layer;
  std::string to_layer;
  std::string from_backend;
  std::string to_backend;
  EdgeStrategy strategy = EdgeStrategy::DirectCompatibility;
  std::string reason;
  /// The `PlacedLayer`s that write and read the tensor. Zero for the application, and for the
  /// reader of what the runtime holds, as each of those has an edge of its own.
  Guid from_guid{};
  Guid to_guid{};

  TENON_FIELDS(tensor, from_layer, to_layer, from_backend, to_backend, strategy, reason, from_guid,
               to_guid)
};

struct PlacedBackend {
  std::string id;
  /// The device or instruction set.
  std::string description;

  TENON_FIELDS(id, description)
};

struct Placement {
  std::vector<PlacedBackend> backends;
  /// In the order of execution.
  std::vector<PlacedLayer> layers;
  std::vector<PlacedEdge> edges;

  TENON_FIELDS(backends, layers, edges)
};

}  // namespace tenon
