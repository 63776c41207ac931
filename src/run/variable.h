#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "sdk/host_memory.h"
#include "tenon/context.h"

namespace tenon {

/// A tensor outside the arena: an input, an output, a state, or one that passes between stages.
class Wire {
 public:
  /// `label` is for messages: "input 'image'".
  explicit Wire(std::string label) : label_(std::move(label)) {}

  /// Uses the application's memory from now on.
  void Bind(const Memory& memory, const BindOptions& options);
  /// The same, for a tensor that is known already. If it throws, nothing changes.
  void Bind(const Memory& memory, const BindOptions& options, const TensorInfo& info);
  void Unbind();
  /// Sets the tensor that a run is about to write. Bound memory must hold it.
  void Describe(const TensorInfo& info);
  /// For an unbound wire, provides memory that none of `inputs` is reading. An output that was fed
  /// back as an input thus alternates between two buffers.
  void Provide(const HostFactory& host, std::span<const Wire> inputs);
  /// Frees the buffers that none of `wires` uses.
  void Trim(std::span<const Wire> wires);

  /// Makes an unbound wire hold a tensor that the host is about to write, and returns its memory.
  /// With `keep`, the bytes that it held stay at the start.
  std::byte* Hold(const HostFactory& host, const TensorInfo& info, bool keep = false);
  /// Exchanges the tensors and the buffers of two unbound wires.
  void Trade(Wire& other);
  /// Takes the tensor of `next`, on which no device is still working. A small one is copied: then
  /// neither wire moves, and no workload needs its handles replaced.
  void Follow(Wire& next);
  /// Copies the tensor, which must be in the host's memory, without gaps.
  void CopyTo(void* target) const;

  /// See `Memory::BeginCpuAccess`. Beginning again does nothing.
  void BeginCpuAccess(bool write);
  void EndCpuAccess();
  bool HasCpuAccess() const { return cpu_writes_.has_value(); }

  const std::string& Label() const { return label_; }
  bool IsBound() const { return bound_; }
  const BindOptions& Options() const { return options_; }
  const Memory& GetMemory() const { return memory_; }
  const TensorInfo& Info() const { return info_; }
  const Strides& GetStrides() const { return strides_; }
  bool Overlaps(const Wire& other) const {
    return memory_.Overlaps(bytes_, other.memory_, other.bytes_);
  }
  size_t HeldBytes() const;

 private:
  struct OwnBuffer {
    std::shared_ptr<std::byte> data;
    size_t bytes = 0;

    bool IsReadBy(std::span<const Wire> inputs) const;
  };

  /// Checks that the tensor fits, and only then takes on all four.
  void Assign(const Memory& memory, const BindOptions& options, const TensorInfo& info, bool bound);

  std::string label_;
  bool bound_ = false;
  BindOptions options_;
  Memory memory_;
  TensorInfo info_;
  Strides strides_{};
  /// From the first element to the end of the last.
  size_t bytes_ = 0;
  /// Empty unless the CPU has access.
  std::optional<bool> cpu_writes_;
  /// The one that was used last comes first.
  std::vector<OwnBuffer> buffers_;
};

}  // namespace tenon
