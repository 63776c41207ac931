// Giving up and taking the GIL.
//
// While the interpreter shuts down, it ends a daemon thread that asks for the GIL by unwinding its
// stack. That would abort the process in a destructor, and run others without the GIL, so such a
// thread sleeps here until the process is gone.
#pragma once

#include <Python.h>
#include <unistd.h>

namespace tenon::python {

template <class Take>
void TakeGilOrSleep(const Take& take) noexcept {
  try {
    take();
  } catch (...) {
    while (true) {
      pause();
    }
  }
}

class WithoutGil {
 public:
  WithoutGil() = default;
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;
  ~WithoutGil() {
    TakeGilOrSleep([this] { PyEval_RestoreThread(state_); });
  }

 private:
  PyThreadState* state_ = PyEval_SaveThread();
};

class WithGil {
 public:
  WithGil() {
    TakeGilOrSleep([this] { state_ = PyGILState_Ensure(); });
  }
  WithGil(const WithGil&) = delete;
  WithGil& operator=(const WithGil&) = delete;
  ~WithGil() { PyGILState_Release(state_); }

 private:
  PyGILState_STATE state_{};
};

}  // namespace tenon::python
