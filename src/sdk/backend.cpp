#include "tenon/backend/backend.h"

#include <algorithm>
#include <utility>

#include "base/check.h"

namespace tenon {

EngineCache::~EngineCache() = default;

Queue::~Queue() = default;

uint64_t Queue::RecordTimestamp() {
  return std::chrono::steady_clock::now().time_since_epoch().count();
}

std::chrono::steady_clock::time_point Queue::ReadTimestamp(uint64_t mark) {
  return std::chrono::steady_clock::time_point(std::chrono::steady_clock::duration(mark));
}

bool Queue::WaitForFence(const Fence& /*fence*/) {
  return false;
}

Fence Queue::CreateFence() {
  Wait();
  return {};
}

Step::Step(const Layer& layer) : Step({&layer}, {layer.Inputs().begin(), layer.Inputs().end()}) {}

Step::Step(std::vector<const Layer*> layers, std::vector<const Value*> inputs)
    : layers_(std::move(layers)), inputs_(std::move(inputs)) {
  Require(!layers_.empty(), "a step needs a layer");
}

Step::~Step() = default;

bool Step::AcceptsStrides(const Value& /*value*/, const Strides& /*strides*/,
                          const Specialization& /*specialization*/) const {
  return false;
}

bool Step::CanOverwriteInput(int /*slot*/, const Specialization& /*specialization*/) const {
  return false;
}

Subgraph::Subgraph(std::vector<const Layer*> layers)
    : layers_(std::move(layers)), sorted_(layers_) {
  std::ranges::sort(sorted_);
}

bool Subgraph::Contains(const Layer* layer) const {
  return std::ranges::binary_search(sorted_, layer);
}

Backend::~Backend() = default;

std::unique_ptr<Queue> Backend::CreateQueue(EngineCache& cache) const {
  return std::make_unique<Queue>(cache);
}

}  // namespace tenon
