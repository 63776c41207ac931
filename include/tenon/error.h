#pragma once

#include <stdexcept>
#include <string>

#include "tenon/export.h"

namespace tenon {

enum class ErrorCode {
  InvalidArgument,   ///< The caller passed something wrong: a shape, a type, a name, an index.
  InvalidModel,      ///< The model is damaged, or breaks its format's rules.
  Unsupported,       ///< The request is valid, and Tenon or a back end does not implement it.
  Io,                ///< A file could not be opened, read or mapped.
  OutOfMemory,       ///< An allocation failed.
  BackendFailure,    ///< A back end, its driver or its device failed.
  Cancelled,         ///< The run was cancelled.
  DeadlineExceeded,  ///< The run's deadline passed.
  Busy,              ///< The context is running, or the engine's queue is full.
};

/// The one way that Tenon reports a failure. `what()` names the place, the cause and the remedy.
class TENON_API Error : public std::runtime_error {
 public:
  Error(ErrorCode code, const std::string& message);

  ErrorCode Code() const noexcept { return code_; }

 private:
  ErrorCode code_;
};

}  // namespace tenon
