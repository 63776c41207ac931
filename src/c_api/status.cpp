#include "c_api/status.h"

#include <exception>
#include <new>
#include <string>

#include "c_api/reports.h"
#include "tenon/error.h"
#include "tenon/version.h"

namespace tenon::c_api {
namespace {

thread_local std::string message_storage;
thread_local const char* last_message = "";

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
    return Record(CodeOf(error.Code()), function, error.what());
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
