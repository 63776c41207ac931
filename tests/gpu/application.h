#pragma once

#include <memory>
#include <string>
#include <vector>

#include "support/networks.h"

namespace tenon::testing {

/// A program with a GL or OpenCL context of its own. An engine that shares one starts with no
/// compiled program.
class Application {
 public:
  /// A GL context is current on this thread while it lasts.
  static std::unique_ptr<Application> For(const std::string& backend);
  virtual ~Application() = default;

  virtual DeviceChoice Choice() const = 0;
  virtual Memory MakeBuffer(const std::vector<float>& values) = 0;
  virtual std::vector<float> Read(const Memory& buffer) = 0;
  /// Whether its context is as it left it.
  virtual bool IsUndisturbed() const { return true; }
};

/// Tests that run once for each GPU back end.
class OnEachDevice : public ::testing::TestWithParam<std::string> {
 protected:
  static CompileOptions Options() { return {.backends = {GetParam()}, .strict = true}; }
  static CompileOptions Sharing(const Application& application) {
    CompileOptions options = Options();
    options.devices[GetParam()] = application.Choice();
    return options;
  }
};

inline auto Devices() {
  return ::testing::Values("gles", "opencl");
}

/// Runs on random inputs of one shape, and compares with `reference`.
::testing::AssertionResult RunsRight(Context& context, const Network& network, const Shape& shape);

}  // namespace tenon::testing
