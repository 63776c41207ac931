#include "c_api/status.h"

#include <exception>
#include <new>
#include <string>

#include "tenon/error.h"
#include "tenon/version.h"

namespace tenon::c_api {
namespace {

thread_local std::string message_storage;
thread_local const char* last_message = "";

tenon_status StatusOf(ErrorCode code) {
  switch (code) {
    case ErrorCode::InvalidArgument:
      return TENON_ERROR_INVALID_ARGUMENT;
    case ErrorCode::InvalidModel:
      return TENON_ERROR_INVALID_MODEL;
    case ErrorCode::Unsupported:
      return TENON_ERROR_UNSUPPORTED;
    case ErrorCode::Io:
      return TENON_ERROR_IO;
    case ErrorCode::OutOfMemory:
      return TENON_ERROR_OUT_OF_MEMORY;
    case ErrorCode::BackendFailure:
      return TENON_ERROR_BACKEND_FAILURE;
    case ErrorCode::Cancelled:
      return TENON_ERROR_CANCELLED;
    case ErrorCode::DeadlineExceeded:
      return TENON_ERROR_DEADLINE_EXCEEDED;
    case ErrorCode::Busy:
      return TENON_ERROR_BUSY;
  }
  return TENON_ERROR_UNEXPECTED;
}

tenon_status Record(tenon_status status, const char* function, const char* message) noexcept {
  try {
    last_message = message_storage.assign(function).append(": ").append(message).c_str();
  } catch (const std::exception&) {
    last_message = "there was no memory for the error's message";
  }
  return status;
}

}  // namespace

tenon_status RecordFailure(const char* function) {
  // glibc ends a cancelled thread by an unwinding that is no C++ exception, and aborts the
  // process if it is stopped.
  if (std::current_exception() == nullptr) {
    throw;
  }
  try {
    throw;
  } catch (const Error& error) {
    return Record(StatusOf(error.Code()), function, error.what());
  } catch (const std::bad_alloc&) {
    return Record(TENON_ERROR_OUT_OF_MEMORY, function, "out of memory");
  } catch (const std::exception& error) {
    return Record(TENON_ERROR_UNEXPECTED, function, error.what());
  } catch (...) {
    return Record(TENON_ERROR_UNEXPECTED, function, "an exception of an unknown type");
  }
}

}  // namespace tenon::c_api

const char* tenon_last_error() {
  return tenon::c_api::last_message;
}

const char* tenon_version() {
  return tenon::Version().data();  // NOLINT(bugprone-suspicious-stringview-data-usage): a literal
}
