#pragma once

namespace armnn::detail {

/// The one lock for short changes that call nothing of the application's. A fork waits for it, so a
/// child finds it free and the data whole. Scopes must not nest.
class BriefLock {
 public:
  BriefLock();
  BriefLock(const BriefLock&) = delete;
  BriefLock& operator=(const BriefLock&) = delete;
  ~BriefLock();
};

}  // namespace armnn::detail
