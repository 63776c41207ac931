#include "gpu/application.h"

#include <CL/cl.h>
#include <EGL/egl.h>
#include <EGL/eglext.h>
#include <GLES3/gl31.h>

#include <array>
#include <stdexcept>

namespace tenon::testing {
namespace {

class GlApplication final : public Application {
 public:
  GlApplication()
      : display_(eglGetPlatformDisplay(EGL_PLATFORM_SURFACELESS_MESA, nullptr, nullptr)) {
    const std::array<EGLint, 3> wanted{EGL_CONTEXT_MAJOR_VERSION, 3, EGL_NONE};
    eglInitialize(display_, nullptr, nullptr);
    context_ = eglCreateContext(display_, EGL_NO_CONFIG_KHR, EGL_NO_CONTEXT, wanted.data());
    if (context_ == EGL_NO_CONTEXT) {
      throw std::runtime_error("there is no OpenGL ES driver");
    }
    eglMakeCurrent(display_, EGL_NO_SURFACE, EGL_NO_SURFACE, context_);
    glGenBuffers(1, &bound_);
    glBindBuffer(GL_SHADER_STORAGE_BUFFER, bound_);
  }
  GlApplication(const GlApplication&) = delete;
  GlApplication& operator=(const GlApplication&) = delete;
  ~GlApplication() override {
    eglMakeCurrent(display_, EGL_NO_SURFACE, EGL_NO_SURFACE, EGL_NO_CONTEXT);
    eglDestroyContext(display_, context_);
  }

  DeviceChoice Choice() const override { return {.context = context_, .display = display_}; }

  Memory MakeBuffer(const std::vector<float>& values) override {
    const size_t bytes = std::span(values).size_bytes();
    GLuint name = 0;
    glGenBuffers(1, &name);
    glBindBuffer(GL_ARRAY_BUFFER, name);
    glBufferData(GL_ARRAY_BUFFER, static_cast<GLsizeiptr>(bytes), values.data(), GL_DYNAMIC_COPY);
    glFinish();
    return Memory::FromDevice(MemorySource::GlBuffer, name, bytes);
  }

  std::vector<float> Read(const Memory& buffer) override {
    glBindBuffer(GL_ARRAY_BUFFER, buffer.Handle());
    const auto* values = static_cast<const float*>(glMapBufferRange(
        GL_ARRAY_BUFFER, 0, static_cast<GLsizeiptr>(buffer.Size()), GL_MAP_READ_BIT));
    std::vector<float> copy(buffer.Size() / sizeof(float));
    std::copy_n(values, copy.size(), copy.begin());
    glUnmapBuffer(GL_ARRAY_BUFFER);
    return copy;
  }

  bool IsUndisturbed() const override {
    GLint bound = 0;
    glGetIntegerv(GL_SHADER_STORAGE_BUFFER_BINDING, &bound);
    return eglGetCurrentContext() == context_ && std::cmp_equal(bound, bound_) &&
           glGetError() == GL_NO_ERROR;
  }

 private:
  EGLDisplay display_;
  EGLContext context_ = EGL_NO_CONTEXT;
  GLuint bound_ = 0;
};

class ClApplication final : public Application {
 public:
  ClApplication() {
    std::array<cl_platform_id, 8> platforms{};
    cl_uint count = 0;
    cl_device_id device = nullptr;
    clGetPlatformIDs(platforms.size(), platforms.data(), &count);
    for (cl_uint index = 0; index < count && device == nullptr; ++index) {
      clGetDeviceIDs(platforms.at(index), CL_DEVICE_TYPE_ALL, 1, &device, nullptr);
    }
    if (device == nullptr) {
      throw std::runtime_error("there is no OpenCL driver");
    }
    context_ = clCreateContext(nullptr, 1, &device, nullptr, nullptr, nullptr);
    queue_ = clCreateCommandQueue(context_, device, 0, nullptr);
  }
  ClApplication(const ClApplication&) = delete;
  ClApplication& operator=(const ClApplication&) = delete;
  ~ClApplication() override {
    for (const auto& [handle, buffer] : buffers_) {
      clReleaseMemObject(buffer);
    }
    clReleaseCommandQueue(queue_);
    clReleaseContext(context_);
  }

  DeviceChoice Choice() const override { return {.context = context_}; }

  Memory MakeBuffer(const std::vector<float>& values) override {
    const size_t bytes = std::span(values).size_bytes();
    cl_mem buffer = clCreateBuffer(context_, CL_MEM_READ_WRITE, bytes, nullptr, nullptr);
    clEnqueueWriteBuffer(queue_, buffer, CL_TRUE, 0, bytes, values.data(), 0, nullptr, nullptr);
    const auto handle = reinterpret_cast<uintptr_t>(buffer);
    buffers_[handle] = buffer;
    return Memory::FromDevice(MemorySource::ClBuffer, handle, bytes);
  }

  std::vector<float> Read(const Memory& buffer) override {
    std::vector<float> values(buffer.Size() / sizeof(float));
    clEnqueueReadBuffer(queue_, buffers_.at(buffer.Handle()), CL_TRUE, 0, buffer.Size(),
                        values.data(), 0, nullptr, nullptr);
    return values;
  }

 private:
  cl_context context_ = nullptr;
  cl_command_queue queue_ = nullptr;
  std::map<uintptr_t, cl_mem> buffers_;
};

}  // namespace

std::unique_ptr<Application> Application::For(const std::string& backend) {
  if (backend == "gles") {
    return std::make_unique<GlApplication>();
  }
  return std::make_unique<ClApplication>();
}

::testing::AssertionResult RunsRight(Context& context, const Network& network, const Shape& shape) {
  static std::atomic<uint32_t> seed = 0;
  const Tensor input = RandomTensor(Floats(shape), ++seed);
  context.SetInput(0, input.View());
  context.Run();
  return Matches(context.Output(0), Expected(network, {input})[0].View(), 1e-4);
}

}  // namespace tenon::testing
