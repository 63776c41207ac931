#pragma once

#include <map>
#include <mutex>
#include <set>
#include <string>

#include "gpu/common/pass.h"

namespace tenon::gpu {

/// Chooses the form of each pass for each set of shapes. Any thread may call it.
class Tuner {
 public:
  explicit Tuner(Resources& resources) : resources_(resources) {}

  /// Counts a pass towards the progress that is reported.
  void Expect(const Pass& pass);
  /// The quickest form, if it is known from the cache or the engine tunes, and else the default.
  size_t Choose(const Pass& pass, const Frame& frame);

 private:
  std::string KeyOf(const Pass& pass, const Frame& frame) const;
  size_t Recall(const std::string& key, const Pass& pass, const Frame& frame);
  double SecondsOf(const Pass& pass, const Frame& frame, size_t form) const;

  Resources& resources_;
  std::mutex mutex_;
  std::map<std::string, size_t> chosen_;
  std::set<std::pair<const Pass*, std::string>> reported_;
  int total_ = 0;
};

}  // namespace tenon::gpu
