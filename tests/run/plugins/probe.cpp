// A back end that behaves like a device: its workloads only enqueue, and nothing is computed until
// the runtime waits or asks for a fence. It negates floats. A word in a layer's name sets a quirk:
//   "fixed"    its workload cannot have handles replaced
//   "private"  it disables imports from other back ends
//   "lost"     the device fails while it runs
//   "forgotten" it gets no step
#include <sys/eventfd.h>
#include <unistd.h>

#include <algorithm>
#include <functional>
#include <thread>

#include "tenon/backend/plugin.h"

namespace tenon {
namespace {

bool HasQuirk(const Layer& layer, std::string_view word) {
  return layer.Name().find(word) != std::string::npos;
}

struct DeviceBuffer final : Buffer {
  void* Map(bool /*blocking*/) override { return address; }

  std::vector<std::byte> storage;
  void* address = nullptr;
};

/// It imports host memory and "OpenCL buffers", whose handles are addresses, and exports nothing.
class DeviceFactory final : public TensorHandleFactory {
 public:
  std::string_view GetId() const override { return "device"; }
  MemorySourceFlags GetImportFlags() const override {
    return {MemorySource::Malloc, MemorySource::ClBuffer};
  }
  size_t GetAlignment() const override { return 16; }
  size_t GetImportAlignment() const override { return 256; }

  std::vector<Capability> GetCapabilities(const Layer& layer, const Layer& /*connected_layer*/,
                                          CapabilityClass /*capability_class*/) const override {
    return {{CapabilityClass::PaddingRequired, false},
            {CapabilityClass::FallbackImportDisabled, HasQuirk(layer, "private")}};
  }

  std::unique_ptr<Buffer> AllocateBuffer(size_t bytes) const override {
    auto buffer = std::make_unique<DeviceBuffer>();
    buffer->storage.resize(bytes);
    buffer->address = buffer->storage.data();
    return buffer;
  }

  void ImportBuffer(const Memory& memory, size_t /*bytes*/,
                    std::unique_ptr<Buffer>& buffer) const override {
    auto imported = std::make_unique<DeviceBuffer>();
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    void* in_device = reinterpret_cast<void*>(memory.Handle() + memory.Offset());
    imported->address = memory.Source() == MemorySource::Malloc ? memory.Pointer() : in_device;
    buffer = std::move(imported);
  }
};

class DeviceQueue final : public Queue {
 public:
  using Queue::Queue;

  void Push(std::function<void()> command) { commands_.push_back(std::move(command)); }

  void Wait() override {
    device_ = {};
    Drain();
  }

  /// The device's clock ticks one second for each mark, which no host clock would.
  uint64_t RecordTimestamp() override { return ++ticks_; }
  std::chrono::steady_clock::time_point ReadTimestamp(uint64_t mark) override {
    return std::chrono::steady_clock::time_point(std::chrono::seconds(mark));
  }

  bool WaitForFence(const Fence& fence) override {
    Push([fence] { fence.Wait(); });
    return true;
  }

  Fence CreateFence() override {
    const int event = eventfd(0, EFD_CLOEXEC);
    Fence fence = Fence::FromDescriptor(event);
    close(event);
    device_ = std::jthread([this, fence] {
      Drain();
      eventfd_write(fence.Descriptor(), 1);
    });
    return fence;
  }

 private:
  void Drain() {
    for (const std::function<void()>& command : std::exchange(commands_, {})) {
      command();
    }
  }

  std::vector<std::function<void()>> commands_;
  uint64_t ticks_ = 0;
  std::jthread device_;
};

class Negation final : public BaseWorkload<const Layer*> {
 public:
  Negation(const Layer* layer, const WorkloadSetup& setup)
      : BaseWorkload("device_negate", layer, setup),
        queue_(static_cast<DeviceQueue&>(setup.queue)) {}

  bool SupportsTensorHandleReplacement() const override { return !HasQuirk(*GetData(), "fixed"); }

  void Execute() override {
    queue_.Push([this] {
      if (HasQuirk(*GetData(), "lost")) {
        throw Error(ErrorCode::BackendFailure, "the device was lost");
      }
      const int64_t count = Inputs()[0]->Info().shape.ElementCount();
      std::transform(input_, input_ + count, output_, std::negate());
    });
  }

 private:
  void Reconfigure() override {
    input_ = static_cast<const float*>(ScopedMap(*Inputs()[0]).Data());
    output_ = static_cast<float*>(ScopedMap(*Outputs()[0]).Data());
  }

  DeviceQueue& queue_;
  const float* input_ = nullptr;
  float* output_ = nullptr;
};

class NegationStep final : public Step {
 public:
  using Step::Step;

  std::unique_ptr<Workload> CreateWorkload(const WorkloadSetup& setup) const override {
    return std::make_unique<Negation>(Layers().front(), setup);
  }
};

class ProbeBackend final : public Backend {
 public:
  std::string_view GetId() const override { return "probe"; }
  std::string GetDescription() const override { return "a test's device"; }

  Support Supports(const Layer& layer) const override {
    const auto* unary = layer.Op().If<ops::Unary>();
    return {unary != nullptr && unary->function == ops::UnaryFunction::Negate, "it only negates"};
  }

  std::vector<const TensorHandleFactory*> GetHandleFactories() const override {
    return {&factory_};
  }

  std::vector<std::unique_ptr<Step>> Prepare(const Subgraph& subgraph) override {
    std::vector<std::unique_ptr<Step>> steps;
    for (const Layer* layer : subgraph.Layers()) {
      if (!HasQuirk(*layer, "forgotten")) {
        steps.push_back(std::make_unique<NegationStep>(*layer));
      }
    }
    return steps;
  }

  std::unique_ptr<Queue> CreateQueue(EngineCache& cache) const override {
    return std::make_unique<DeviceQueue>(cache);
  }

 private:
  DeviceFactory factory_;
};

std::unique_ptr<Backend> Create(const BackendEnvironment& /*environment*/) {
  return std::make_unique<ProbeBackend>();
}

}  // namespace
}  // namespace tenon

const tenon::BackendPlugin* tenon_backend_plugin() {
  static constexpr tenon::BackendPlugin kPlugin{.create = tenon::Create};
  return &kPlugin;
}
