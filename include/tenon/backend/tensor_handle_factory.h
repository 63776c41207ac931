#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "tenon/backend/layer.h"
#include "tenon/backend/tensor_handle.h"
#include "tenon/export.h"
#include "tenon/memory.h"

namespace tenon {

/// A set of memory sources.
class MemorySourceFlags {
 public:
  MemorySourceFlags() = default;
  MemorySourceFlags(std::initializer_list<MemorySource> sources) {
    for (const MemorySource source : sources) {
      Add(source);
    }
  }

  void Add(MemorySource source) { bits_ |= static_cast<uint32_t>(source); }
  bool Has(MemorySource source) const { return (bits_ & static_cast<uint32_t>(source)) != 0; }

 private:
  uint32_t bits_ = 0;
};

enum class CapabilityClass {
  /// The layer needs this tensor in the factory's padded layout, so no one else can share it.
  PaddingRequired,
  /// The layer must not be given memory that another back end exported.
  FallbackImportDisabled,
};

/// A capability whose value is false is the same as none.
struct Capability {
  CapabilityClass capability_class = CapabilityClass::PaddingRequired;
  bool value = false;
};

/// One block of a back end's memory: an arena, one tensor, or something imported.
class TENON_API Buffer {
 public:
  virtual ~Buffer();

  /// The block's host address until `Unmap`. Calls never nest. See `TensorHandle::Map`.
  virtual void* Map(bool blocking) = 0;
  /// Returns once the values of a non-blocking `Map` are there.
  virtual void WaitForMap() {}
  virtual void Unmap() noexcept {}
  /// The block as one of the factory's export sources. The default throws.
  virtual Memory Export(MemorySource source);

  /// For memory that is costly to map whole: these copy some bytes once the queued work has ended,
  /// and return true. By default they return false, and the runtime maps the block.
  virtual bool Read(size_t /*offset*/, std::span<std::byte> /*target*/) { return false; }
  virtual bool Write(size_t /*offset*/, std::span<const std::byte> /*source*/) { return false; }
};

/// Makes handles to one kind of memory. Any thread may call it.
class TENON_API TensorHandleFactory {
 public:
  virtual ~TensorHandleFactory();

  virtual std::string_view GetId() const = 0;

  /// `padded` is set if a layer at either end reported `PaddingRequired`; otherwise the handle must
  /// be dense. The default is always dense.
  virtual TensorHandle CreateTensorHandle(const TensorInfo& info, bool padded) const;
  /// Whether a sub-tensor may start `offset` bytes into a whole tensor. The default allows none.
  virtual bool SupportsSubTensor(size_t offset) const;
  /// Throws unless `SupportsSubTensor`.
  virtual TensorHandle CreateSubTensorHandle(const TensorHandle& parent, const TensorInfo& info,
                                             const Strides& strides, size_t offset) const;

  virtual MemorySourceFlags GetImportFlags() const { return {}; }
  virtual MemorySourceFlags GetExportFlags() const { return {}; }
  /// What `layer`, which uses this factory, needs of the tensor between it and `connected_layer`.
  virtual std::vector<Capability> GetCapabilities(const Layer& layer, const Layer& connected_layer,
                                                  CapabilityClass capability_class) const;

  /// The alignment in bytes of whole tensors in an arena: a power of two.
  virtual size_t GetAlignment() const { return 64; }
  /// The alignment that imported memory needs, beyond that of its elements.
  virtual size_t GetImportAlignment() const { return 1; }
  virtual std::unique_ptr<Buffer> AllocateBuffer(size_t bytes) const = 0;
  /// Makes `buffer` refer to the first `bytes` of `memory`. It holds the handle's last import, if
  /// there was one, so that a factory can reuse the object. The default throws.
  virtual void ImportBuffer(const Memory& memory, size_t bytes,
                            std::unique_ptr<Buffer>& buffer) const;
};

}  // namespace tenon
