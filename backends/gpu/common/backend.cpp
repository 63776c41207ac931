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

  Support Supports(const Layer& layer) const override {
    try {
      RequireKernels(resources_, layer);
      return Support::Yes();
    } catch (const Error& error) {
      return Support::No(error.what());
    }
  }

  std::vector<std::unique_ptr<Step>> Prepare(const Subgraph& subgraph) override {
    return CreateSteps(resources_, tuner_, subgraph);
  }

  std::unique_ptr<Queue> CreateQueue(EngineCache& cache) const override {
    return std::make_unique<DeviceQueue>(cache, resources_);
  }

 private:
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
