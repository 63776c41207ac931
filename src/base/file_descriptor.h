#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <memory>
#include <string>
#include <system_error>

#include "base/check.h"

namespace tenon {

/// The text for the error in `errno`.
inline std::string LastSystemError() {
  return std::generic_category().message(errno);
}

/// Closes what `open` returned, which may be a failure.
class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() {
    if (number_ >= 0) {
      close(number_);
    }
  }

  int Number() const { return number_; }
  /// For one that someone else has closed.
  void Forget() { number_ = -1; }

 private:
  int number_;
};

/// A copy of a caller's descriptor, which is closed with its last owner.
inline std::shared_ptr<const int> DuplicateDescriptor(int descriptor) {
  std::shared_ptr<int> copy(new int(-1), [](const int* owned) {
    if (*owned >= 0) {
      close(*owned);
    }
    delete owned;
  });
  *copy = fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
  if (*copy < 0) {
    Fail(ErrorCode::InvalidArgument, "cannot use descriptor {}: {}", descriptor, LastSystemError());
  }
  return copy;
}

}  // namespace tenon
