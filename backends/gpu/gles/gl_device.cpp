#include "gpu/gles/gl_device.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "gpu/common/layout.h"
#include "gpu/common/text.h"
#include "gpu/gles/gl_buffer.h"
#include "gpu/gles/translation.h"

namespace tenon::gpu {
namespace {

struct GlProgram final : Program {
  GlProgram(GlThread& owner, int group_size) : thread(owner), group(group_size) {
    thread.Call([&] { name = glCreateProgram(); });
  }
  GlProgram(const GlProgram&) = delete;
  GlProgram& operator=(const GlProgram&) = delete;
  ~GlProgram() override {
    thread.Post([program = name] { glDeleteProgram(program); });
  }

  GlThread& thread;
  GLuint name = 0;
  int group;
};

// These three run on the context's thread.

int64_t Limit(GLenum name) {
  GLint64 value = 0;
  glGetInteger64v(name, &value);
  return value;
}

bool IsLinked(GLuint program) {
  GLint is_linked = GL_FALSE;
  glGetProgramiv(program, GL_LINK_STATUS, &is_linked);
  return is_linked != GL_FALSE;
}

DeviceInfo Inspect() {
  constexpr std::array kSoftware = {"llvmpipe", "softpipe", "SwiftShader"};
  DeviceInfo info;
  info.name = Format("{}, {}", reinterpret_cast<const char*>(glGetString(GL_RENDERER)),
                     reinterpret_cast<const char*>(glGetString(GL_VERSION)));
  const int64_t blocks = std::min(Limit(GL_MAX_COMPUTE_SHADER_STORAGE_BLOCKS),
                                  Limit(GL_MAX_SHADER_STORAGE_BUFFER_BINDINGS));
  RefuseUnless(blocks >= kMostArrays, "{} gives a shader {} buffers, and {} are needed", info.name,
               blocks, kMostArrays);
  info.is_software = std::ranges::any_of(
      kSoftware, [&](const char* name) { return info.name.find(name) != std::string::npos; });
  info.alignment = std::max<size_t>(Limit(GL_SHADER_STORAGE_BUFFER_OFFSET_ALIGNMENT), kQuadBytes);
  info.most_array_bytes = std::min<int64_t>(Limit(GL_MAX_SHADER_STORAGE_BLOCK_SIZE), INT32_MAX);
  glGetIntegeri_v(GL_MAX_COMPUTE_WORK_GROUP_SIZE, 0, &info.most_group);
  info.most_group =
      std::min(info.most_group, static_cast<int>(Limit(GL_MAX_COMPUTE_WORK_GROUP_INVOCATIONS)));
  // GL does not tell a device's size. This suits the GPU of a small board.
  info.parallelism = info.is_software ? 1024 : 8192;
  return info;
}

class GlDevice final : public Device {
 public:
  GlDevice(EGLDisplay display, EGLContext shared) : thread_(display, shared) {
    thread_.Call([&] { info_ = Inspect(); });
    if (shared != EGL_NO_CONTEXT) {
      info_.imports.Add(MemorySource::GlBuffer);
    }
  }
  ~GlDevice() override { ForgetPrograms(); }

  const DeviceInfo& Info() const override { return info_; }
  bool IsLost() const override { return thread_.IsLost(); }

  std::unique_ptr<Buffer> Allocate(size_t bytes) override {
    return std::make_unique<GlBuffer>(thread_, bytes);
  }
  std::unique_ptr<Buffer> Import(const Memory& memory, size_t bytes) override {
    return std::make_unique<GlBuffer>(thread_, memory, bytes);
  }

  void Submit(const Dispatch& dispatch) override {
    struct Binding {
      GLuint buffer;
      GLintptr offset;
      GLsizeiptr bytes;
    };
    std::array<Binding, kMostArrays> bindings{};
    std::ranges::transform(dispatch.ranges, bindings.begin(), [](const Range& range) {
      const auto& buffer = static_cast<const GlBuffer&>(*range.buffer);
      return Binding{buffer.Name(), static_cast<GLintptr>(buffer.Offset() + range.offset),
                     static_cast<GLsizeiptr>(range.bytes)};
    });
    const auto& program = static_cast<const GlProgram&>(*dispatch.program);
    // Every driver takes this many work groups along an axis.
    constexpr int64_t kMostGroups = 65'535;
    const int64_t groups = DivideRoundingUp(dispatch.parameters[0], program.group);
    const int64_t rows = DivideRoundingUp(groups, kMostGroups);
    thread_.Post([=, name = program.name, parameters = dispatch.parameters] {
      glUseProgram(name);
      for (GLuint place = 0; place < kMostArrays && bindings[place].buffer != 0; ++place) {
        const auto& [buffer, offset, bytes] = bindings[place];
        glBindBufferRange(GL_SHADER_STORAGE_BUFFER, place, buffer, offset, bytes);
      }
      glUniform4iv(0, static_cast<GLsizei>(parameters.size() / 4), parameters.data());
      glDispatchCompute(DivideRoundingUp(groups, rows), rows, 1);
      glMemoryBarrier(GL_SHADER_STORAGE_BARRIER_BIT);
    });
  }
  void Flush() override { thread_.Post(glFlush); }
  void Finish() override {
    thread_.Call([] {
      // The application may use a buffer of its own in any way.
      glMemoryBarrier(GL_ALL_BARRIER_BITS);
      glFinish();
    });
  }

 private:
  std::string Translate(const KernelText& text) const override { return ToGlsl(text); }

  std::unique_ptr<Program> Compile(const KernelText& text, const std::string& source) override {
    auto program = std::make_unique<GlProgram>(thread_, text.group);
    thread_.Call([&] {
      const char* letters = source.c_str();
      std::array<char, 2000> shader_log{};
      std::array<char, 2000> program_log{};
      const GLuint shader = glCreateShader(GL_COMPUTE_SHADER);
      glShaderSource(shader, 1, &letters, nullptr);
      glCompileShader(shader);
      glGetShaderInfoLog(shader, shader_log.size(), nullptr, shader_log.data());
      glAttachShader(program->name, shader);
      glProgramParameteri(program->name, GL_PROGRAM_BINARY_RETRIEVABLE_HINT, GL_TRUE);
      glLinkProgram(program->name);
      glDeleteShader(shader);
      if (!IsLinked(program->name)) {
        glGetProgramInfoLog(program->name, program_log.size(), nullptr, program_log.data());
        Fail(ErrorCode::BackendFailure, "{} could not compile a kernel: {}{}", info_.name,
             shader_log.data(), program_log.data());
      }
    });
    return program;
  }

  /// A binary starts with its format.
  std::unique_ptr<Program> Load(const KernelText& text,
                                std::span<const std::byte> binary) override {
    GLenum format = 0;
    if (binary.size() <= sizeof format) {
      return nullptr;
    }
    std::memcpy(&format, binary.data(), sizeof format);
    binary = binary.subspan(sizeof format);
    auto program = std::make_unique<GlProgram>(thread_, text.group);
    bool is_loaded = false;
    thread_.Call([&] {
      glProgramBinary(program->name, format, binary.data(), static_cast<GLsizei>(binary.size()));
      is_loaded = glGetError() == GL_NO_ERROR && IsLinked(program->name);
    });
    return is_loaded ? std::move(program) : nullptr;
  }

  std::vector<std::byte> BinaryOf(const Program& program) override {
    const GLuint name = static_cast<const GlProgram&>(program).name;
    std::vector<std::byte> binary;
    thread_.Call([&] {
      GLint size = 0;
      GLenum format = 0;
      glGetProgramiv(name, GL_PROGRAM_BINARY_LENGTH, &size);
      binary.resize(sizeof format + size);
      glGetProgramBinary(name, size, &size, &format, binary.data() + sizeof format);
      std::memcpy(binary.data(), &format, sizeof format);
      binary.resize(glGetError() == GL_NO_ERROR && size > 0 ? sizeof format + size : 0);
    });
    return binary;
  }

  GlThread thread_;
  DeviceInfo info_;
};

}  // namespace

std::shared_ptr<Device> OpenGlDevice(EGLDisplay display, EGLContext shared) {
  return std::make_shared<GlDevice>(display, shared);
}

}  // namespace tenon::gpu
