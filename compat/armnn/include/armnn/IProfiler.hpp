#pragma once

#include <atomic>
#include <ostream>
#include <string>
#include <vector>

#include "armnn/Types.hpp"

namespace armnn {

namespace detail {

class Runner;

}  // namespace detail

class IProfiler {
 public:
  void EnableProfiling(bool is_enabled) { is_enabled_ = is_enabled; }
  bool IsProfilingEnabled() const { return is_enabled_; }
  void EnableNetworkDetailsToStdOut(ProfilingDetailsMethod /*method*/) {}
  /// A table, with a row for each workload.
  void AnalyzeEventsAndWriteResults(std::ostream& stream) const;
  /// JSON, with each workload's time in each run.
  void Print(std::ostream& stream) const;

 private:
  friend class detail::Runner;

  struct Series {
    std::string name;
    std::string backend;
    std::vector<double> microseconds;
  };

  void Record(size_t place, const std::string& name, const std::string& backend,
              double microseconds);
  std::vector<Series> Snapshot() const;

  std::atomic<bool> is_enabled_ = false;
  std::vector<Series> series_;
};

}  // namespace armnn
