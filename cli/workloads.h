#pragma once

#include <string>
#include <vector>

#include "tenon/placement.h"

namespace tenon::cli {

/// The layers that run as one.
struct PlacedWorkload {
  Guid guid{};
  /// Empty for shape arithmetic, which never runs.
  std::string backend;
  std::vector<std::string> operators;
  std::vector<SourceLayer> sources;
  /// Its last layer's.
  std::vector<TensorInfo> outputs;
};

/// In the order in which their first layers run.
std::vector<PlacedWorkload> GroupByWorkload(const Placement& placement);

/// "'conv1' (Conv)".
std::string Describe(const SourceLayer& layer);
std::string Describe(const std::vector<SourceLayer>& layers);

}  // namespace tenon::cli
