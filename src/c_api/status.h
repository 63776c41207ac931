// Turns exceptions into statuses, at the edge of every C function.
#pragma once

#include "c_api/arguments.h"
#include "tenon/c_api.h"

namespace tenon::c_api {

/// For a catch block: keeps the exception's message for `tenon_last_error`, and gives its status.
tenon_status RecordFailure(const char* function);

template <class Body>
tenon_status Guard(const char* function, const Body& body) {
  try {
    body();
    return TENON_OK;
  } catch (...) {
    return RecordFailure(function);
  }
}

/// Stores a new handle that holds what `make` returns, or null if it fails. The handle's memory is
/// allocated first, so nothing can fail once `make` has returned.
template <class Handle, class Make>
tenon_status Create(const char* function, Handle** result, const Make& make) {
  return Guard(function, [&] {
    Need(result, "the pointer for the new handle") = nullptr;
    *result = new Handle{make()};
  });
}

}  // namespace tenon::c_api
