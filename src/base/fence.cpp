#include "tenon/fence.h"

#include <poll.h>

#include <algorithm>
#include <climits>

#include "base/file_descriptor.h"

namespace tenon {

Fence Fence::FromDescriptor(int descriptor) {
  Fence fence;
  fence.descriptor_ = DuplicateDescriptor(descriptor);
  return fence;
}

void Fence::Wait() const {
  while (!WaitFor(std::chrono::hours(1))) {
  }
}

bool Fence::WaitFor(std::chrono::milliseconds timeout) const {
  using std::chrono::milliseconds;
  if (descriptor_ == nullptr) {
    return true;
  }
  timeout = std::clamp(timeout, milliseconds(0), milliseconds(INT_MAX));
  const auto deadline = std::chrono::steady_clock::now() + timeout;
  pollfd request{*descriptor_, POLLIN, 0};
  while (poll(&request, 1, static_cast<int>(timeout.count())) < 0) {
    if (errno != EINTR) {
      Fail(ErrorCode::Io, "cannot wait for a fence: {}", LastSystemError());
    }
    const auto left = std::chrono::ceil<milliseconds>(deadline - std::chrono::steady_clock::now());
    timeout = std::max(left, milliseconds(0));
  }
  if (request.revents != 0 && (request.revents & POLLIN) == 0) {
    Fail(ErrorCode::Io, "a fence failed, or its other end was closed, before it was signalled");
  }
  return request.revents != 0;
}

}  // namespace tenon
