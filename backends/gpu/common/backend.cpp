#include "gpu/common/backend.h"

#include <algorithm>
#include <array>
#include <unordered_set>

#include "gpu/common/device_queue.h"
#include "gpu/common/memory.h"
#include "gpu/common/step.h"

namespace tenon::gpu {
namespace {

class DeviceBackend final : public Backend {
 public:
  DeviceBackend(const std::string& id, DeviceList& devices, std::shared_ptr<Device> device,
                const BackendEnvironment& environment)
      : devices_(devices),
        resources_(std::move(device), environment),
        memory_(id, resources_.GetDevice()),
        tuner_(resources_) {}

  std::string_view GetId() const override { return memory_.GetId(); }
  std::string GetDescription() const override { return Describe(resources_.GetDevice().Info()); }
  std::vector<std::string> ListDevices() const override { return devices_.Describe(); }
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

  DeviceList& devices_;
  /// Its caches fill under a lock.
  mutable Resources resources_;
  DeviceMemory memory_;
  Tuner tuner_;
};

}  // namespace

std::unique_ptr<Backend> CreateBackend(const std::string& id, DeviceList& devices,
                                       OpenShared open_shared,
                                       const BackendEnvironment& environment) {
  const DeviceChoice& choice = environment.device;
  if (choice.context != nullptr && !choice.device.empty()) {
    Fail(ErrorCode::InvalidArgument, "'{}' is given both a context and a device: give one", id);
  }
  return std::make_unique<DeviceBackend>(id, devices,
                                         choice.context != nullptr
                                             ? devices.Adopt(open_shared(choice))
                                             : devices.Choose(choice.device),
                                         environment);
}

}  // namespace tenon::gpu
