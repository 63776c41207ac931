// Arm NN's back ends and their options, as Tenon's.
#pragma once

#include "armnn/IRuntime.hpp"
#include "tenon/engine.h"

namespace armnn::detail {

/// It carries a runtime's options to `Optimize`, which compiles.
class DeviceSpec final : public IDeviceSpec {
 public:
  /// Throws for what Tenon cannot provide.
  explicit DeviceSpec(IRuntime::CreationOptions options);

  /// The first call starts the GPU drivers.
  const BackendIdSet& GetSupportedBackends() const override;

  /// Throws if no preferred back end is there. `warnings` gets a line for each thing left out.
  tenon::CompileOptions Translate(const std::vector<BackendId>& preferences,
                                  const OptimizerOptions& optimizer,
                                  std::vector<std::string>& warnings) const;
  /// Empty for a GPU that is not there.
  std::string IdOf(const BackendId& backend, bool takes_software = true) const;

 private:
  std::vector<std::filesystem::path> Directories() const;

  IRuntime::CreationOptions options_;
  mutable std::once_flag has_listed_;
  mutable BackendIdSet supported_;
};

}  // namespace armnn::detail
