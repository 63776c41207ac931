// All that differs between OpenCL and OpenGL ES. Any thread may call a device. Its work is done in
// the order in which it was given, and a failure is an `Error`, then or at the next wait.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "tenon/backend/queue.h"
#include "tenon/backend/tensor_handle_factory.h"

namespace tenon::gpu {

struct DeviceInfo {
  /// The device and its driver's version, which together decide a compiled program.
  std::string name;
  bool is_software = false;
  /// Of a range that a kernel is given.
  size_t alignment = 16;
  size_t most_array_bytes = 0;
  int most_group = 0;
  /// Roughly how many invocations keep it busy.
  int64_t parallelism = 0;
  MemorySourceFlags imports;
};

/// No kernel has more arrays than this, and no device takes fewer.
inline constexpr int kMostArrays = 8;

/// A kernel in the language that source.h describes.
struct KernelText {
  struct Array {
    std::string name;
    std::string type;
    bool is_written;
  };

  std::vector<Array> arrays;
  /// It defines `void Run(TAKE int index)`, and may use `PARAMETER(k)`. Parameter 0 is the number
  /// of indices.
  std::string functions;
  int parameter_count = 0;
  /// Invocations in a work group.
  int group = 0;
};

class Program {
 public:
  virtual ~Program() = default;
};

struct Range {
  Buffer* buffer = nullptr;
  size_t offset = 0;
  size_t bytes = 0;
};

struct Dispatch {
  const Program* program = nullptr;
  /// One for each of the program's arrays.
  std::vector<Range> ranges;
  std::vector<int32_t> parameters;
};

class Device {
 public:
  Device() = default;
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  virtual ~Device() = default;

  virtual const DeviceInfo& Info() const = 0;
  /// Whether it has failed for good.
  virtual bool IsLost() const = 0;

  /// The device must outlive its buffers. Their `Read` and `Write` always work.
  virtual std::unique_ptr<Buffer> Allocate(size_t bytes) = 0;
  virtual std::unique_ptr<Buffer> Import(const Memory& memory, size_t bytes) = 0;

  /// From those that the device has built, or else from the cache, or else from the compiler. It
  /// lasts as long as the device.
  const Program& GetProgram(const KernelText& text, EngineCache& cache);
  virtual void Submit(const Dispatch& dispatch) = 0;
  virtual void Flush() = 0;
  virtual void Finish() = 0;

 protected:
  /// The kernel in the API's own language.
  virtual std::string Translate(const KernelText& text) const = 0;
  virtual std::unique_ptr<Program> Compile(const KernelText& text, const std::string& source) = 0;
  /// Null if the driver does not take the binary.
  virtual std::unique_ptr<Program> Load(const KernelText& text,
                                        std::span<const std::byte> binary) = 0;
  /// Empty if the driver has none to give.
  virtual std::vector<std::byte> BinaryOf(const Program& program) = 0;

  /// For a subclass's destructor, while the API is still there.
  void ForgetPrograms() { programs_.clear(); }

 private:
  std::mutex programs_mutex_;
  std::map<std::string, std::unique_ptr<Program>> programs_;
};

}  // namespace tenon::gpu
