#pragma once

#include <GLES3/gl31.h>

#include "gpu/common/device.h"
#include "gpu/gles/gl_thread.h"

namespace tenon::gpu {

class GlBuffer final : public Buffer {
 public:
  GlBuffer(GlThread& thread, size_t bytes);
  /// The first `bytes` of the application's buffer.
  GlBuffer(GlThread& thread, const Memory& memory, size_t bytes);
  GlBuffer(const GlBuffer&) = delete;
  GlBuffer& operator=(const GlBuffer&) = delete;
  ~GlBuffer() override;

  GLuint Name() const { return name_; }
  size_t Offset() const { return offset_; }

  /// GL has no way to give an address before the work has ended, so this always waits.
  void* Map(bool blocking) override;
  void Unmap() noexcept override;
  bool Read(size_t offset, std::span<std::byte> target) override;
  bool Write(size_t offset, std::span<const std::byte> source) override;

 private:
  /// On the thread. Null if it fails.
  void* MapRange(size_t offset, size_t bytes, GLbitfield access) const;

  GlThread& thread_;
  GLuint name_ = 0;
  bool is_owned_;
  size_t offset_ = 0;
  size_t bytes_;
};

}  // namespace tenon::gpu
