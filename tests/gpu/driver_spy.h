// This program defines some of the drivers' functions itself, to count calls and to make them fail.
#pragma once

#include <atomic>
#include <cstdint>

namespace tenon::testing {

enum class Fault : uint8_t { None, Compile, Allocation, Launch };

struct DriverSpy {
  /// Programs made from source.
  std::atomic<int> compiled = 0;
  std::atomic<int> waits = 0;
  /// Copies from the host into an OpenCL buffer.
  std::atomic<int> uploads = 0;
  std::atomic<Fault> fault = Fault::None;
};

DriverSpy& Spy();

class ScopedFault {
 public:
  explicit ScopedFault(Fault fault) { Spy().fault = fault; }
  ScopedFault(const ScopedFault&) = delete;
  ScopedFault& operator=(const ScopedFault&) = delete;
  ~ScopedFault() { Spy().fault = Fault::None; }
};

}  // namespace tenon::testing
