#pragma once

#include <string>
#include <vector>

#include "tenon/placement.h"

namespace tenon::cli {

/// The layers that run as one.
struct PlacedWorkload {
  Guid guid{};
  /// Empty for a branch or a loop, and for shape arithmetic, which never runs.
  std::string backend;
  /// Its first layer's.
  std::string name;
  std::vector<std::string> operators;
  std::vector<SourceLayer> sources;
  /// Its last layer's.
  std::vector<TensorInfo> outputs;
};

/// A layer that no back end runs stands for itself.
inline Guid WorkloadOf(const PlacedLayer& layer) {
  return layer.backend.empty() ? layer.guid : layer.workload;
}

/// In the order in which their first layers run.
std::vector<PlacedWorkload> GroupByWorkload(const Placement& placement);

/// "'conv1' (Conv), 'relu1' (Relu)".
std::string Describe(const std::vector<SourceLayer>& layers);

}  // namespace tenon::cli
