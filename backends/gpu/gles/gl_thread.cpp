#include "gpu/gles/gl_thread.h"

#include <EGL/eglext.h>
#include <GLES3/gl31.h>

#include <array>

#include "gpu/common/text.h"

namespace tenon::gpu {
namespace {

/// A context that draws nothing needs none, but not every driver knows that.
EGLConfig ConfigFor(EGLDisplay display) {
  const char* extensions = eglQueryString(display, EGL_EXTENSIONS);
  if (extensions != nullptr &&
      std::string_view(extensions).find("EGL_KHR_no_config_context") != std::string_view::npos) {
    return EGL_NO_CONFIG_KHR;
  }
  const std::array<EGLint, 5> wanted{EGL_RENDERABLE_TYPE, EGL_OPENGL_ES3_BIT, EGL_SURFACE_TYPE, 0,
                                     EGL_NONE};
  EGLConfig config = nullptr;
  EGLint count = 0;
  eglChooseConfig(display, wanted.data(), &config, 1, &count);
  return config;
}

}  // namespace

GlThread::GlThread(EGLDisplay display, EGLContext shared)
    : display_(display), thread_([this] { Work(); }) {
  try {
    Call([&] { MakeContext(shared); });
  } catch (...) {
    Stop();
    throw;
  }
}

GlThread::~GlThread() {
  Stop();
}

void GlThread::Stop() {
  Push(nullptr);
  thread_.join();
}

void GlThread::MakeContext(EGLContext shared) {
  eglBindAPI(EGL_OPENGL_ES_API);
  // Being told of a reset takes an extension, and a shared context that asked for the same.
  for (const EGLint last : {EGL_CONTEXT_OPENGL_RESET_NOTIFICATION_STRATEGY_EXT, EGL_NONE}) {
    const std::array<EGLint, 7> wanted{
        EGL_CONTEXT_MAJOR_VERSION,     3,       EGL_CONTEXT_MINOR_VERSION, 1, last,
        EGL_LOSE_CONTEXT_ON_RESET_EXT, EGL_NONE};
    context_ = eglCreateContext(display_, ConfigFor(display_), shared, wanted.data());
    if (context_ != EGL_NO_CONTEXT) {
      reset_status_ = last == EGL_NONE ? nullptr
                                       : reinterpret_cast<decltype(reset_status_)>(
                                             eglGetProcAddress("glGetGraphicsResetStatusEXT"));
      break;
    }
  }
  if (context_ == EGL_NO_CONTEXT ||
      eglMakeCurrent(display_, EGL_NO_SURFACE, EGL_NO_SURFACE, context_) == EGL_FALSE) {
    Fail(ErrorCode::BackendFailure, "EGL has no OpenGL ES 3.1 context to give: error {:#x}",
         eglGetError());
  }
}

void GlThread::Work() {
  while (true) {
    std::unique_lock lock(mutex_);
    has_task_.wait(lock, [&] { return !tasks_.empty(); });
    const Task task = std::move(tasks_.front());
    tasks_.pop_front();
    lock.unlock();
    if (task == nullptr) {
      break;
    }
    task();
  }
  // The display is never terminated, since the application may be using it.
  if (context_ != EGL_NO_CONTEXT) {
    eglMakeCurrent(display_, EGL_NO_SURFACE, EGL_NO_SURFACE, EGL_NO_CONTEXT);
    eglDestroyContext(display_, context_);
  }
  eglReleaseThread();
}

void GlThread::Push(Task task) {
  const std::lock_guard lock(mutex_);
  tasks_.push_back(std::move(task));
  has_task_.notify_one();
}

void GlThread::Post(Task task) {
  if (!process_.IsThis()) {
    return;
  }
  Push([this, task = std::move(task)] {
    if (is_lost_) {
      return;
    }
    task();
    if (const GLenum error = glGetError(); error != GL_NO_ERROR) {
      loss_ = Format("queued work gave the error {:#x}", error);
      is_lost_ = true;
    }
  });
}

void GlThread::CheckErrors() {
  if (!is_lost_ && reset_status_ != nullptr && reset_status_() != GL_NO_ERROR) {
    loss_ = "it was reset";
    is_lost_ = true;
  }
  if (is_lost_) {
    Fail(ErrorCode::BackendFailure, "the OpenGL ES device was lost, as {}: compile the model again",
         loss_);
  }
  const GLenum error = glGetError();
  if (error == GL_OUT_OF_MEMORY) {
    Fail(ErrorCode::OutOfMemory, "OpenGL ES is out of memory");
  }
  if (error != GL_NO_ERROR) {
    Fail(ErrorCode::BackendFailure, "OpenGL ES failed with the error {:#x}", error);
  }
}

void GlThread::Call(const Task& task) {
  process_.Require();
  const auto call = std::make_shared<std::packaged_task<void()>>([&] {
    try {
      if (!is_lost_) {
        task();
      }
    } catch (...) {
      // The next task must not take this one's error for its own.
      glGetError();
      throw;
    }
    CheckErrors();
  });
  std::future<void> result = call->get_future();
  Push([call] { (*call)(); });
  result.get();
}

}  // namespace tenon::gpu
