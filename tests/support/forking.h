#pragma once

#include <sys/wait.h>
#include <unistd.h>

#include <functional>

namespace tenon::testing {

/// The thread sanitizer does not follow threads that start in a forked child.
#if defined(__SANITIZE_THREAD__)
inline constexpr bool kCanFork = false;
#else
inline constexpr bool kCanFork = true;
#endif

/// Whether `check` returns true in a forked child. A child that hangs is ended by an alarm.
inline bool HoldsInChild(const std::function<bool()>& check) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    try {
      _exit(check() ? 0 : 1);
    } catch (...) {
      _exit(2);
    }
  }
  int status = -1;
  waitpid(child, &status, 0);
  return status == 0;
}

}  // namespace tenon::testing
