#pragma once

#include <map>
#include <mutex>
#include <set>
#include <string>

#include "gpu/common/fused_kernel.h"

namespace tenon::gpu {

/// Chooses the form of each kernel for each set of shapes. Any thread may call it.
class Tuner {
 public:
  /// Counts a kernel towards the progress that is reported.
  void Expect(const FusedKernel& fused);
  /// The quickest form, if it is known from the cache or the engine tunes, and else the default.
  size_t Choose(const FusedKernel& fused, const Frame& frame);

 private:
  std::mutex mutex_;
  std::map<std::string, size_t> chosen_;
  std::set<std::pair<const FusedKernel*, std::string>> reported_;
  int total_ = 0;
};

}  // namespace tenon::gpu
