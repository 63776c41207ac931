#include <algorithm>
#include <array>
#include <unordered_set>

#include "gpu/common/device_list.h"
#include "gpu/common/device_queue.h"
#include "gpu/common/memory.h"
#include "gpu/common/step.h"
#include "tenon/backend/plugin.h"

namespace tenon::gpu {
namespace {

class DeviceBackend final : public Backend {
 public:
  explicit DeviceBackend(const BackendEnvironment& environment)
      : resources_(ChooseDevice(environment.device), environment),
        memory_(resources_.GetDevice()) {}

  std::string_view GetId() const override { return kBackendId; }
  std::string GetDescription() const override { return Describe(resources_.GetDevice().Info()); }
  std::vector<std::string> ListDevices() const override { return DescribeDevices(); }
  std::vector<const TensorHandleFactory*> GetHandleFactories() const override { return {&memory_}; }

  /// A wait takes about 100 microseconds and a byte's copy a fifth of a nanosecond, in which a
  /// processor does some 20 operations a nanosecond.
  int64_t LeastOperations(size_t bytes) const override {
    return 2'000'000 + 4 * static_cast<int64_t>(bytes);
  }

  /// A layer is supported if its kernels can be written.
  Support Supports(const Layer& layer) const override {
    try {
      const KernelList trial(resources_, std::array{&layer});
      return Support::Yes();
    } catch (const Error& error) {
      return Support::No(error.what());
    }
  }

  std::vector<std::unique_ptr<Step>> Prepare(const Subgraph& subgraph) override {
    std::vector<std::unique_ptr<Step>> steps;
    std::unordered_set<const Layer*> taken;
    for (const Layer* first : subgraph.Layers()) {
      if (!taken.insert(first).second) {
        continue;
      }
      std::vector<const Layer*> layers{first};
      auto list = std::make_unique<KernelList>(resources_, layers);
      while (const Layer* next = SoleReader(*layers.back())) {
        layers.push_back(next);
        auto longer = subgraph.Contains(next) && !taken.contains(next)
                          ? std::make_unique<KernelList>(resources_, layers)
                          : nullptr;
        if (longer == nullptr || longer->kernels.size() > list->kernels.size()) {
          layers.pop_back();
          break;
        }
        taken.insert(next);
        list = std::move(longer);
      }
      steps.push_back(CreateStep(resources_, tuner_, layers, std::move(list)));
    }
    return steps;
  }

  std::unique_ptr<Queue> CreateQueue(EngineCache& cache) const override {
    return std::make_unique<DeviceQueue>(cache, resources_);
  }

 private:
  /// The one layer that reads the one result, however many times, or null.
  static const Layer* SoleReader(const Layer& layer) {
    if (layer.Outputs().size() != 1 || layer.Output()->Consumers().empty()) {
      return nullptr;
    }
    const std::span<const Layer* const> readers = layer.Output()->Consumers();
    return std::ranges::count(readers, readers[0]) == std::ssize(readers) ? readers[0] : nullptr;
  }

  /// Its caches fill under a lock.
  mutable Resources resources_;
  DeviceMemory memory_;
  Tuner tuner_;
};

std::unique_ptr<Backend> Create(const BackendEnvironment& environment) {
  return std::make_unique<DeviceBackend>(environment);
}

}  // namespace

}  // namespace tenon::gpu

extern "C" const tenon::BackendPlugin* tenon_backend_plugin() {
  static const tenon::BackendPlugin kPlugin{.create = tenon::gpu::Create};
  return &kPlugin;
}
