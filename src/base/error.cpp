#include "tenon/error.h"

#include <algorithm>

#include "base/check.h"

namespace tenon {
namespace {

/// A name from a model may hold a null character, at which `what()` would end.
std::string WithoutNulls(std::string message) {
  std::ranges::replace(message, '\0', '?');
  return message;
}

}  // namespace

Error::Error(ErrorCode code, const std::string& message)
    : std::runtime_error(WithoutNulls(message)), code_(code) {}

void Throw(ErrorCode code, const std::string& message) {
  throw Error(code, message);
}

}  // namespace tenon
