#include "runtime/weight_cache.h"

#include <cstring>

#include "base/check.h"
#include "base/strided_copy.h"

namespace tenon {

TensorHandle MakeResident(const TensorHandleFactory& factory, const TensorView& values,
                          bool padded) {
  const TensorInfo& info = values.Info();
  TensorHandle handle = factory.CreateTensorHandle(info, padded);
  const Memory memory = Memory::FromPointer(values.Data(), info.ByteSize());
  if (!padded && handle.CanBeImported(memory)) {
    handle.Import(memory);
  } else {
    handle.Allocate();
    CopyStrided(info.shape, SizeOf(info.type), values.Data(), DenseStrides(info.shape),
                ScopedMap(handle).Data(), handle.GetStrides());
  }
  return handle;
}

WeightCache::Sources::iterator WeightCache::Load(const Constant& constant,
                                                 const TensorHandleFactory& factory, bool padded) {
  const Sources::key_type key(constant.Identity(), &factory, padded);
  if (const auto found = sources_.find(key); found != sources_.end()) {
    return found;
  }
  std::optional<Tensor> values = constant.Load();
  TensorHandle handle = MakeResident(factory, values->View(), padded);
  // A handle with memory of its own can import no more, and needs the values no longer.
  if (!handle.CanBeImported(Memory::FromPointer(values->Data(), values->Info().ByteSize()))) {
    values.reset();
  }
  return sources_.emplace(key, Source{constant, std::move(values), std::move(handle)}).first;
}

std::shared_ptr<const std::byte> WeightCache::GetPacked(const Constant& constant,
                                                        std::string_view packing, size_t bytes,
                                                        const Pack& pack) {
  const std::lock_guard lock(mutex_);
  std::pair key(constant.Identity(), std::string(packing));
  if (const auto found = packed_.find(key); found != packed_.end()) {
    Require(found->second.bytes == bytes, "the packing '{}' has {} bytes, and not {}", packing,
            found->second.bytes, bytes);
    return found->second.data;
  }
  std::shared_ptr<std::byte> data = host_.Allocate(bytes);
  std::memset(data.get(), 0, bytes);
  const auto source = Load(constant, host_, false);
  TensorHandle& handle = source->second.handle;
  pack({ScopedMap(handle).Data(), constant.Info()}, {data.get(), bytes});
  if (handle.ReleaseIfUnused()) {
    sources_.erase(source);
  }
  packed_.emplace(std::move(key), Packed{constant, data, bytes});
  return data;
}

TensorHandle WeightCache::Share(const Constant& constant, const TensorHandleFactory& factory,
                                bool padded) {
  const std::lock_guard lock(mutex_);
  const TensorHandle& whole = Load(constant, factory, padded)->second.handle;
  return {whole, whole.Info(), whole.GetStrides(), 0};
}

void WeightCache::Trim() {
  const std::lock_guard lock(mutex_);
  std::erase_if(packed_, [](const auto& entry) { return entry.second.data.use_count() == 1; });
  for (auto source = sources_.begin(); source != sources_.end();) {
    source = source->second.handle.ReleaseIfUnused() ? sources_.erase(source) : std::next(source);
  }
}

size_t WeightCache::HeldBytes() const {
  const std::lock_guard lock(mutex_);
  size_t bytes = 0;
  for (const auto& [key, packed] : packed_) {
    bytes += packed.bytes;
  }
  for (const auto& [key, source] : sources_) {
    bytes += source.handle.ByteSize();
  }
  return bytes;
}

}  // namespace tenon
