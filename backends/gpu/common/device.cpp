#include "gpu/common/device.h"

namespace tenon::gpu {

const Program& Device::GetProgram(const KernelText& text, EngineCache& cache) {
  const std::string source = Translate(text);
  const std::string key = "program for " + Info().name + "\n" + source;
  const std::lock_guard lock(programs_mutex_);
  std::unique_ptr<Program>& program = programs_[source];
  std::vector<std::byte> binary = cache.FindRecord(key);
  if (program == nullptr && !binary.empty()) {
    program = Load(text, binary);
  }
  if (program == nullptr) {
    program = Compile(text, source);
    binary.clear();
  }
  if (binary.empty() && cache.KeepsRecords()) {
    cache.StoreRecord(key, BinaryOf(*program));
  }
  return *program;
}

}  // namespace tenon::gpu
