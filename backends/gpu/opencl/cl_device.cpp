#include "gpu/opencl/cl_device.h"

#include <array>

#include "gpu/common/text.h"
#include "gpu/opencl/command_queue.h"
#include "gpu/opencl/translation.h"

namespace tenon::gpu {
namespace {

// From the extension cl_arm_import_memory_dma_buf.
constexpr intptr_t kImportType = 0x40B2;
constexpr intptr_t kImportDmaBuf = 0x40B4;
constexpr intptr_t kKeepConsistentWithHost = 0x41E3;
using ImportFunction = cl_mem (*)(cl_context, cl_mem_flags, const intptr_t*, void*, size_t,
                                  cl_int*);

struct ClProgram final : Program {
  OwnedProgram program;
  OwnedKernel kernel;
  size_t group = 0;
};

OwnedContext ContextFor(cl_device_id device, cl_context shared) {
  if (shared != nullptr) {
    Check(clRetainContext(shared), "clRetainContext");
    return OwnedContext(shared);
  }
  auto* platform = Ask<cl_platform_id>(clGetDeviceInfo, device, CL_DEVICE_PLATFORM);
  const std::array<cl_context_properties, 3> properties{
      CL_CONTEXT_PLATFORM, reinterpret_cast<cl_context_properties>(platform), 0};
  return OwnedContext(CallChecked("clCreateContext", clCreateContext, properties.data(), 1, &device,
                                  nullptr, nullptr));
}

cl_mem_flags AccessTo(const Memory& memory) {
  return memory.IsWritable() ? CL_MEM_READ_WRITE : CL_MEM_READ_ONLY;
}

class ClDevice final : public Device {
 public:
  ClDevice(cl_device_id device, cl_context shared)
      : device_(device), context_(ContextFor(device, shared)), queue_(context_.get(), device) {
    // Enough to hide a GPU's latency, and to keep a processor's cores even.
    constexpr int64_t kInvocationsPerUnit = 512;
    const std::string name = Text(CL_DEVICE_NAME);
    RefuseUnless(Text(CL_DEVICE_VERSION) >= "OpenCL 1.2", "{} has only {}", name,
                 Text(CL_DEVICE_VERSION));
    info_.name = Format("{}, driver {}", name, Text(CL_DRIVER_VERSION));
    info_.is_software = (Number<cl_device_type>(CL_DEVICE_TYPE) & CL_DEVICE_TYPE_CPU) != 0;
    // Kernels add offsets themselves, so only the host's vectors and cache lines matter.
    info_.alignment = 64;
    info_.most_array_bytes =
        std::min<cl_ulong>(Number<cl_ulong>(CL_DEVICE_MAX_MEM_ALLOC_SIZE), INT32_MAX);
    info_.most_group = static_cast<int>(Number<size_t>(CL_DEVICE_MAX_WORK_GROUP_SIZE));
    info_.parallelism = kInvocationsPerUnit * Number<cl_uint>(CL_DEVICE_MAX_COMPUTE_UNITS);
    if (Text(CL_DEVICE_EXTENSIONS).find("cl_arm_import_memory_dma_buf") != std::string::npos) {
      import_ = reinterpret_cast<ImportFunction>(clGetExtensionFunctionAddressForPlatform(
          Number<cl_platform_id>(CL_DEVICE_PLATFORM), "clImportMemoryARM"));
    }
    if (import_ != nullptr) {
      info_.imports.Add(MemorySource::DmaBuf);
    }
    if (shared != nullptr) {
      info_.imports.Add(MemorySource::ClBuffer);
    }
    if (SharesHostMemory()) {
      info_.imports.Add(MemorySource::Malloc);
    }
  }
  ~ClDevice() override { ForgetPrograms(); }

  const DeviceInfo& Info() const override { return info_; }
  bool IsLost() const override { return queue_.IsLost(); }

  std::unique_ptr<Buffer> Allocate(size_t bytes) override {
    bytes = std::max<size_t>(bytes, 1);
    return std::make_unique<ClBuffer>(queue_, Create(CL_MEM_READ_WRITE, bytes, nullptr), 0, bytes);
  }

  std::unique_ptr<Buffer> Import(const Memory& memory, size_t bytes) override {
    if (memory.Source() == MemorySource::Malloc) {
      return std::make_unique<ClBuffer>(
          queue_, Create(AccessTo(memory) | CL_MEM_USE_HOST_PTR, bytes, memory.Pointer()), memory,
          bytes);
    }
    OwnedMemory imported =
        memory.Source() == MemorySource::DmaBuf ? ImportDmaBuf(memory) : Retain(memory);
    return std::make_unique<ClBuffer>(queue_, std::move(imported), memory.Offset(), bytes);
  }

  void Submit(const Dispatch& dispatch) override {
    const auto& program = static_cast<const ClProgram&>(*dispatch.program);
    queue_.Enqueue(program.kernel.get(), program.group, dispatch);
  }
  void Flush() override { Check(clFlush(queue_.Get()), "clFlush"); }
  void Finish() override { queue_.Finish(); }

 private:
  std::string Text(cl_device_info key) const { return AskText(clGetDeviceInfo, device_, key); }
  template <class Value>
  Value Number(cl_device_info key) const {
    return Ask<Value>(clGetDeviceInfo, device_, key);
  }

  OwnedMemory Create(cl_mem_flags flags, size_t bytes, void* host) const {
    return OwnedMemory(CallChecked(Format("clCreateBuffer of {} bytes", bytes), clCreateBuffer,
                                   context_.get(), flags, bytes, host));
  }

  /// A driver may keep a copy of the host's memory instead of using it, and does not say so.
  bool SharesHostMemory() {
    // The two buffers are aligned as imports are, and no better.
    constexpr size_t kBytes = 64;
    alignas(2 * kBytes) std::array<uint8_t, 4 * kBytes> host{};
    uint8_t& input = host[kBytes];
    uint8_t& output = host[3 * kBytes];
    const OwnedMemory from = Create(CL_MEM_READ_ONLY | CL_MEM_USE_HOST_PTR, kBytes, &input);
    const OwnedMemory to = Create(CL_MEM_READ_WRITE | CL_MEM_USE_HOST_PTR, kBytes, &output);
    for (const uint8_t value : {1, 2}) {
      input = value;
      const cl_int status = clEnqueueCopyBuffer(queue_.Get(), from.get(), to.get(), 0, 0, kBytes, 0,
                                                nullptr, nullptr);
      Check(clFinish(queue_.Get()), "clFinish");
      if (status != CL_SUCCESS || output != value) {
        return false;
      }
    }
    return true;
  }

  OwnedMemory ImportDmaBuf(const Memory& memory) const {
    const std::array<intptr_t, 5> properties{kImportType, kImportDmaBuf, kKeepConsistentWithHost,
                                             CL_TRUE, 0};
    int descriptor = static_cast<int>(memory.Handle());
    return OwnedMemory(CallChecked("clImportMemoryARM", import_, context_.get(), AccessTo(memory),
                                   properties.data(), &descriptor,
                                   memory.Offset() + memory.Size()));
  }

  OwnedMemory Retain(const Memory& memory) const {
    auto* buffer = reinterpret_cast<cl_mem>(memory.Handle());  // NOLINT(performance-no-int-to-ptr)
    if (Ask<cl_context>(clGetMemObjectInfo, buffer, CL_MEM_CONTEXT) != context_.get()) {
      Fail(ErrorCode::InvalidArgument, "the cl_mem belongs to another context than the engine's");
    }
    const auto size = Ask<size_t>(clGetMemObjectInfo, buffer, CL_MEM_SIZE);
    if (size < memory.Offset() + memory.Size()) {
      Fail(ErrorCode::InvalidArgument, "the cl_mem has {} bytes, and not {}", size,
           memory.Offset() + memory.Size());
    }
    Check(clRetainMemObject(buffer), "clRetainMemObject");
    return OwnedMemory(buffer);
  }

  std::string Translate(const KernelText& text) const override { return ToOpenClC(text); }

  /// Null if it does not build.
  std::unique_ptr<Program> Build(OwnedProgram& program, const KernelText& text) const {
    // Some drivers print their compiler's warnings.
    if (clBuildProgram(program.get(), 1, &device_, "-w", nullptr, nullptr) != CL_SUCCESS) {
      return nullptr;
    }
    auto built = std::make_unique<ClProgram>();
    built->kernel.reset(CallChecked("clCreateKernel", clCreateKernel, program.get(), "Main"));
    // The more registers a kernel takes, the fewer invocations fit.
    const auto most = Ask<size_t>(clGetKernelWorkGroupInfo, built->kernel.get(), device_,
                                  CL_KERNEL_WORK_GROUP_SIZE);
    RefuseUnless(std::cmp_less_equal(text.group, most),
                 "{} cannot run {} invocations of a kernel together", info_.name, text.group);
    built->program = std::move(program);
    built->group = text.group;
    return built;
  }

  std::unique_ptr<Program> Compile(const KernelText& text, const std::string& source) override {
    const char* letters = source.c_str();
    OwnedProgram program(CallChecked("clCreateProgramWithSource", clCreateProgramWithSource,
                                     context_.get(), 1, &letters, nullptr));
    if (std::unique_ptr<Program> built = Build(program, text)) {
      return built;
    }
    Fail(ErrorCode::BackendFailure, "{} could not compile a kernel: {}", info_.name,
         AskText(clGetProgramBuildInfo, program.get(), device_, CL_PROGRAM_BUILD_LOG));
  }

  std::unique_ptr<Program> Load(const KernelText& text,
                                std::span<const std::byte> binary) override {
    const auto* bytes = reinterpret_cast<const unsigned char*>(binary.data());
    const size_t size = binary.size();
    cl_int status = CL_SUCCESS;
    OwnedProgram program(
        clCreateProgramWithBinary(context_.get(), 1, &device_, &size, &bytes, nullptr, &status));
    return status == CL_SUCCESS ? Build(program, text) : nullptr;
  }

  std::vector<std::byte> BinaryOf(const Program& built) override {
    cl_program program = static_cast<const ClProgram&>(built).program.get();
    // There is a binary for each device of the context.
    if (Ask<cl_uint>(clGetProgramInfo, program, CL_PROGRAM_NUM_DEVICES) != 1) {
      return {};
    }
    std::vector<std::byte> binary(Ask<size_t>(clGetProgramInfo, program, CL_PROGRAM_BINARY_SIZES));
    std::byte* bytes = binary.data();
    const cl_int status = clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof bytes,
                                           static_cast<void*>(&bytes), nullptr);
    return status == CL_SUCCESS ? binary : std::vector<std::byte>();
  }

  cl_device_id device_;
  OwnedContext context_;
  CommandQueue queue_;
  DeviceInfo info_;
  ImportFunction import_ = nullptr;
};

}  // namespace

std::shared_ptr<Device> OpenClDevice(cl_device_id device, cl_context shared) {
  return std::make_shared<ClDevice>(device, shared);
}

}  // namespace tenon::gpu
