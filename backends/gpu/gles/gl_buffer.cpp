#include "gpu/gles/gl_buffer.h"

#include <algorithm>
#include <cstring>

#include "gpu/common/text.h"

namespace tenon::gpu {
namespace {

constexpr GLenum kTarget = GL_SHADER_STORAGE_BUFFER;

}  // namespace

GlBuffer::GlBuffer(GlThread& thread, size_t bytes)
    : thread_(thread), is_owned_(true), bytes_(std::max<size_t>(bytes, 1)) {
  thread_.Call([&] {
    glGenBuffers(1, &name_);
    glBindBuffer(kTarget, name_);
    glBufferData(kTarget, static_cast<GLsizeiptr>(bytes_), nullptr, GL_DYNAMIC_COPY);
    if (glGetError() != GL_NO_ERROR) {
      glDeleteBuffers(1, &name_);
      Fail(ErrorCode::OutOfMemory, "OpenGL ES is out of memory: it has no buffer of {} bytes",
           bytes_);
    }
  });
}

GlBuffer::GlBuffer(GlThread& thread, const Memory& memory, size_t bytes)
    : thread_(thread),
      name_(static_cast<GLuint>(memory.Handle())),
      is_owned_(false),
      offset_(memory.Offset()),
      bytes_(bytes) {
  thread_.Call([&] {
    if (glIsBuffer(name_) == GL_FALSE) {
      Fail(ErrorCode::InvalidArgument, "{} names no buffer of the engine's GL context", name_);
    }
    GLint64 size = 0;
    glBindBuffer(kTarget, name_);
    glGetBufferParameteri64v(kTarget, GL_BUFFER_SIZE, &size);
    if (std::cmp_less(size, offset_ + memory.Size())) {
      Fail(ErrorCode::InvalidArgument, "the GL buffer has {} bytes, and not {}", size,
           offset_ + memory.Size());
    }
  });
}

GlBuffer::~GlBuffer() {
  if (is_owned_) {
    thread_.Post([name = name_] { glDeleteBuffers(1, &name); });
  }
}

void* GlBuffer::MapRange(size_t offset, size_t bytes, GLbitfield access) const {
  glMemoryBarrier(GL_BUFFER_UPDATE_BARRIER_BIT);
  glBindBuffer(kTarget, name_);
  return glMapBufferRange(kTarget, static_cast<GLintptr>(offset_ + offset),
                          static_cast<GLsizeiptr>(bytes), access);
}

void* GlBuffer::Map(bool /*blocking*/) {
  void* address = nullptr;
  thread_.Call([&] { address = MapRange(0, bytes_, GL_MAP_READ_BIT | GL_MAP_WRITE_BIT); });
  return address;
}

void GlBuffer::Unmap() noexcept {
  thread_.Post([name = name_] {
    glBindBuffer(kTarget, name);
    glUnmapBuffer(kTarget);
  });
}

bool GlBuffer::Read(size_t offset, std::span<std::byte> target) {
  if (target.empty()) {
    return true;
  }
  thread_.Call([&] {
    if (const void* source = MapRange(offset, target.size(), GL_MAP_READ_BIT)) {
      std::memcpy(target.data(), source, target.size());
      if (glUnmapBuffer(kTarget) == GL_FALSE) {
        Fail(ErrorCode::BackendFailure, "OpenGL ES lost the contents of a buffer");
      }
    }
  });
  return true;
}

bool GlBuffer::Write(size_t offset, std::span<const std::byte> source) {
  thread_.Call([&] {
    glMemoryBarrier(GL_BUFFER_UPDATE_BARRIER_BIT);
    glBindBuffer(kTarget, name_);
    glBufferSubData(kTarget, static_cast<GLintptr>(offset_ + offset), std::ssize(source),
                    source.data());
  });
  return true;
}

}  // namespace tenon::gpu
