#include "commands/workloads.h"

#include <algorithm>
#include <map>

#include "reports/text.h"

namespace tenon::cli {

std::vector<PlacedWorkload> GroupByWorkload(const Placement& placement) {
  std::vector<PlacedWorkload> workloads;
  std::map<Guid, size_t> indices;
  for (const PlacedLayer& layer : placement.layers) {
    const Guid guid = WorkloadOf(layer);
    const auto [entry, is_new] = indices.emplace(guid, workloads.size());
    if (is_new) {
      workloads.push_back({guid, layer.backend, layer.name, {}, {}, {}});
    }
    PlacedWorkload& workload = workloads[entry->second];
    workload.operators.push_back(layer.op);
    workload.outputs = layer.outputs;
    for (const SourceLayer& source : layer.sources) {
      if (std::ranges::count(workload.sources, source.guid, &SourceLayer::guid) == 0) {
        workload.sources.push_back(source);
      }
    }
  }
  return workloads;
}

std::string Describe(const std::vector<SourceLayer>& layers) {
  return JoinEach(
      layers, [](const SourceLayer& layer) { return Format("'{}' ({})", layer.name, layer.kind); });
}

}  // namespace tenon::cli
