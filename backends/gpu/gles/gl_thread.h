// A GL context is current on one thread at a time. Tenon's has a thread of its own, so that any
// thread can use a device, and the application's own context and its state are never touched.
#pragma once

#include <EGL/egl.h>

#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <future>
#include <mutex>
#include <thread>

#include "gpu/common/process.h"

namespace tenon::gpu {

class GlThread {
 public:
  using Task = std::function<void()>;

  /// The display must be initialized. `shared` is the application's context, or null.
  GlThread(EGLDisplay display, EGLContext shared);
  GlThread(const GlThread&) = delete;
  GlThread& operator=(const GlThread&) = delete;
  ~GlThread();

  /// Runs `task` in its turn. No one waits to be told of its failure, and later results would be
  /// wrong, so one loses the device.
  void Post(Task task);
  /// Runs `task` in its turn, waits for it, and throws what it threw or what GL reported.
  void Call(const Task& task);
  bool IsLost() const { return is_lost_; }

 private:
  void Push(Task task);
  void Stop();
  void Work();
  void MakeContext(EGLContext shared);
  void CheckErrors();

  Process process_;
  EGLDisplay display_;
  // These three belong to the thread.
  EGLContext context_ = EGL_NO_CONTEXT;
  unsigned (*reset_status_)() = nullptr;
  std::string loss_;

  std::atomic<bool> is_lost_ = false;
  std::mutex mutex_;
  std::condition_variable has_task_;
  /// An empty task ends the thread.
  std::deque<Task> tasks_;
  std::thread thread_;
};

}  // namespace tenon::gpu
