#include "options.h"

#include <algorithm>
#include <mutex>
#include <set>

#include "errors.h"
#include "process_mutex.h"
#include "tenon/ops/elementwise.h"

namespace armnn {

std::string BackendOptions::Var::ToString() const {
  std::ostringstream text;
  std::visit([&](const auto& value) { text << std::boolalpha << value; }, value_);
  return text.str();
}

std::string OptimizerOptions::ToString() const {
  std::ostringstream text;
  text << "ReduceFp32ToFp16: " << m_ReduceFp32ToFp16 << "\nDebug: " << m_Debug
       << "\nProfilingEnabled: " << m_ProfilingEnabled << "\n";
  for (const BackendOptions& group : m_ModelOptions) {
    ParseOptions({group}, group.GetBackendId(),
                 [&](const std::string& name, const BackendOptions::Var& value) {
                   text << group.GetBackendId() << " " << name << ": " << value.ToString() << "\n";
                 });
  }
  return text.str();
}

namespace detail {
namespace {

class CustomAllocator final : public tenon::Allocator {
 public:
  explicit CustomAllocator(std::shared_ptr<ICustomAllocator> allocator)
      : allocator_(std::move(allocator)) {}

  void* Allocate(size_t bytes, size_t alignment) override {
    const std::lock_guard lock(mutex_);
    return allocator_->allocate(bytes, alignment);
  }
  void Free(void* memory, size_t /*bytes*/) noexcept override {
    const std::lock_guard lock(mutex_);
    allocator_->free(memory);
  }

 private:
  /// Arm NN's allocators need not be safe for threads.
  ProcessMutex mutex_;
  std::shared_ptr<ICustomAllocator> allocator_;
};

/// Empty if the back end does not start. Unlike a list of back ends, this starts no other driver.
std::string DeviceOf(const std::string& id, const std::vector<std::filesystem::path>& directories) {
  tenon::Network probe;
  probe.AddOutput("y", probe.Add(tenon::ops::Clamp{0, 1},
                                 {probe.AddInput("x", {tenon::DataType::Float32, {4}})}));
  try {
    const tenon::Engine engine =
        Compile(probe, {.backends = {id}, .threads = 1, .backend_directories = directories});
    const tenon::PlacedBackend& first = engine.GetPlacement().backends.at(0);
    return first.id == id ? first.description : "";
  } catch (const tenon::Error&) {
    return "";
  }
}

int AsCount(const BackendOptions::Var& value) {
  return value.IsInt() ? value.AsInt() : static_cast<int>(value.AsUnsignedInt());
}

/// Returns whether Arm NN has such an option.
bool Apply(const std::string& name, const BackendOptions::Var& value,
           tenon::CompileOptions& options) {
  static const std::set<std::string> kWithoutEffect = {
      "AllowExpandedDims",       "CachedFileDescriptor", "ExportEnabled",
      "ImportEnabled",           "InferAndValidate",     "KernelProfilingEnabled",
      "MemoryOptimizerStrategy", "MLGOTuningFilePath",   "SaveCachedNetwork"};
  if (name == "FastMathEnabled") {
    options.winograd = value.AsBool();
  } else if (name == "NumberOfThreads") {
    options.threads = AsCount(value);
  } else if (name == "TuningLevel") {
    options.tune = AsCount(value) > 0;
  } else if (name == "TuningFile" || name == "CachedNetworkFilePath") {
    // One folder keeps both, and Arm NN's own files are left as they are.
    if (options.cache_dir.empty() && !value.AsString().empty()) {
      options.cache_dir = value.AsString() + ".tenon";
    }
  } else {
    return kWithoutEffect.contains(name);
  }
  return true;
}

}  // namespace

DeviceSpec::DeviceSpec(IRuntime::CreationOptions options) : options_(std::move(options)) {
  Require<BackendCapabilityException>(!options_.m_ProtectedMode, "Tenon has no protected mode");
  for (const auto& [backend, allocator] : options_.m_CustomAllocatorMap) {
    Require(allocator != nullptr, "the allocator for ", backend, " is null");
    Require<BackendCapabilityException>(allocator->GetMemorySourceType() == MemorySource::Malloc,
                                        "the allocator for ", backend, " must give host memory");
  }
}

std::vector<std::filesystem::path> DeviceSpec::Directories() const {
  const std::string& path = options_.m_DynamicBackendsPath;
  return path.empty() ? std::vector<std::filesystem::path>()
                      : std::vector<std::filesystem::path>{path};
}

std::string DeviceSpec::IdOf(const BackendId& backend, bool takes_software) const {
  if (!backend.IsGpuAcc()) {
    return backend.IsCpuRef() ? "reference" : backend.IsCpuAcc() ? "cpu" : backend.Get();
  }
  std::string software;
  for (const std::string id : {"opencl", "gles"}) {
    const std::string device = DeviceOf(id, Directories());
    if (!device.empty() && !device.ends_with("(software renderer)")) {
      return id;
    }
    software = software.empty() && !device.empty() && takes_software ? id : software;
  }
  return software;
}

const BackendIdSet& DeviceSpec::GetSupportedBackends() const {
  std::call_once(has_listed_, [&] {
    supported_ = {Compute::CpuRef, Compute::CpuAcc};
    if (!IdOf(Compute::GpuAcc).empty()) {
      supported_.insert(Compute::GpuAcc);
    }
  });
  return supported_;
}

tenon::CompileOptions DeviceSpec::Translate(const std::vector<BackendId>& preferences,
                                            const OptimizerOptions& optimizer,
                                            std::vector<std::string>& warnings) const {
  Require(!optimizer.m_ReduceFp32ToBf16, "there is no reduction to BFloat16");
  tenon::CompileOptions options{.backends = {},
                                .backend_directories = Directories(),
                                .float16_storage = optimizer.m_ReduceFp32ToFp16};
  const bool has_processor = std::ranges::count(preferences, BackendId(Compute::CpuAcc)) > 0;
  for (const BackendId& backend : preferences) {
    const std::string id = IdOf(backend, !has_processor);
    const bool is_known = backend.IsCpuRef() || backend.IsCpuAcc() || backend.IsGpuAcc();
    if (id.empty() || (!is_known && DeviceOf(id, Directories()).empty())) {
      warnings.push_back("the back end " + backend.Get() + " is not available");
      continue;
    }
    if (std::ranges::count(options.backends, id) == 0) {
      options.backends.push_back(id);
    }
    const auto apply = [&](const std::string& name, const BackendOptions::Var& value) {
      if (!Apply(name, value, options)) {
        warnings.push_back(backend.Get() + " has no option " + name);
      }
    };
    ParseOptions(options_.m_BackendOptions, backend, apply);
    ParseOptions(optimizer.m_ModelOptions, backend, apply);
    const auto allocator = options_.m_CustomAllocatorMap.find(backend);
    if (options.allocator == nullptr && allocator != options_.m_CustomAllocatorMap.end()) {
      options.allocator = std::make_shared<CustomAllocator>(allocator->second);
    }
  }
  Require(!options.backends.empty(), "none of the preferred back ends ", preferences,
          " is available");
  return options;
}

}  // namespace detail
}  // namespace armnn
