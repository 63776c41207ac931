#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "tenon/compile_options.h"
#include "tenon/context.h"
#include "tenon/export.h"
#include "tenon/network.h"
#include "tenon/placement.h"

namespace tenon {

struct EngineMemory {
  /// Packed weights, and constants that workloads read as they are.
  size_t weight_bytes = 0;
  /// Host memory that the engine and all its contexts hold, with their plans and working space.
  /// Mapped files are not in it.
  size_t total_bytes = 0;
  int cached_plans = 0;

  TENON_FIELDS(weight_bytes, total_bytes, cached_plans)
};

/// A network compiled for this machine. Copies share one engine, and any thread may use it.
class TENON_API Engine {
 public:
  // With no move operations, an engine is never empty.
  Engine(const Engine& other) = default;
  Engine& operator=(const Engine& other) = default;
  ~Engine() = default;

  Context CreateContext() const;

  const std::vector<Port>& Inputs() const;
  const std::vector<Port>& Outputs() const;
  const std::vector<Port>& States() const;
  const std::vector<Signature>& Signatures() const;
  /// Where each layer runs and why, and how tensors pass between back ends.
  const Placement& GetPlacement() const;
  int Threads() const;
  /// A digest of the model's file and external data as they were loaded, which is the same on any
  /// machine. It reads them, and throws `Io` if they have been written to since.
  std::string FileDigest() const;

  EngineMemory GetMemoryUsage() const;
  /// Frees the plans, and the packed weights that no context uses. They are rebuilt when needed.
  void Trim() const;

 private:
  friend TENON_API Engine Compile(Network&& network, const CompileOptions& options);

  explicit Engine(std::shared_ptr<EngineState> state);

  std::shared_ptr<EngineState> state_;
};

/// Rewrites the network, places its layers and packs its weights. The engine keeps what it needs.
TENON_API Engine Compile(const Network& network, const CompileOptions& options = {});
/// The same, without a copy of the graph. It takes what `network` holds, even if it throws.
TENON_API Engine Compile(Network&& network, const CompileOptions& options = {});

/// A back end that was found, or a file that was tried as one.
struct BackendStatus {
  std::string id;
  /// The plug-in's file; empty for a built-in back end.
  std::filesystem::path path;
  bool available = false;
  /// The device or instruction set if it is available, and otherwise why it is not.
  std::string detail;
  /// Every device that it tried, in the order of `DeviceChoice`'s indices.
  std::vector<std::string> devices{};

  TENON_FIELDS(id, path, available, detail, devices)
};

/// Tries the built-in back ends, and every plug-in that `Compile` would find with `directories`.
TENON_API std::vector<BackendStatus> ListBackends(
    const std::vector<std::filesystem::path>& directories = {});

}  // namespace tenon
